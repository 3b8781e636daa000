#include "sharder/runtime/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"
#include "sharder/pki/openssl_ptr.h"
#include "sharder/runtime/url.h"

namespace sharder {

struct TlsCredentials {
  std::shared_ptr<X509_STORE> roots;    // Null to skip verification.
  std::vector<OpenSslPtr<X509>> chain;  // The client's certificate first, if it has one.
  OpenSslPtr<EVP_PKEY> key;
};

namespace {

constexpr const char* kRootsFile = "SSL_CERT_FILE";
constexpr const char* kRootsFolder = "SSL_CERT_DIR";

// Those two variables, where the process was started with them.
const std::map<std::string, std::string>& OriginalRoots() {
  static const auto& original = *[] {
    auto* variables = new std::map<std::string, std::string>;
    for (const char* name : {kRootsFile, kRootsFolder}) {
      if (const char* value = std::getenv(name)) (*variables)[name] = value;
    }
    return variables;
  }();
  return original;
}

const char* OriginalRoots(const char* variable, const char* fallback) {
  const auto found = OriginalRoots().find(variable);
  return found != OriginalRoots().end() ? found->second.c_str() : fallback;
}

// Finds what was parsed from a text for as long as someone still uses it. It keeps only a digest,
// because the text may be a private key.
template <typename T>
class ParseCache {
 public:
  std::weak_ptr<T>& operator[](const std::string& text) {
    if (entries_.size() >= sweep_at_) {
      std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = 2 * entries_.size() + 8;
    }
    Digest digest{};
    SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
    return entries_[digest];
  }

 private:
  using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

  std::map<Digest, std::weak_ptr<T>> entries_;
  size_t sweep_at_ = 0;
};

OpenSslPtr<BIO> PemReader(const std::string& pem) {
  return OpenSslPtr<BIO>(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
}

// Without this, OpenSSL would ask for a password on the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

std::vector<OpenSslPtr<X509>> ParseCertificates(const std::string& pem) {
  std::vector<OpenSslPtr<X509>> certificates;
  const OpenSslPtr<BIO> reader = PemReader(pem);
  while (X509* certificate = PEM_read_bio_X509(reader.get(), nullptr, NoPassword, nullptr)) {
    certificates.emplace_back(certificate);
  }
  return certificates;
}

// The system's roots for an empty `pem`, and null for one that has no certificate.
std::shared_ptr<X509_STORE> LoadRoots(const std::string& pem) {
  static auto& cache = *new ParseCache<X509_STORE>;
  std::weak_ptr<X509_STORE>& cached = cache[pem];
  if (auto roots = cached.lock()) return roots;

  std::shared_ptr<X509_STORE> roots = OpenSslPtr<X509_STORE>(X509_STORE_new());
  if (pem.empty()) {
    X509_STORE_load_file(roots.get(), OriginalRoots(kRootsFile, X509_get_default_cert_file()));
    X509_STORE_load_path(roots.get(), OriginalRoots(kRootsFolder, X509_get_default_cert_dir()));
  } else {
    const auto certificates = ParseCertificates(pem);
    if (certificates.empty()) return nullptr;
    for (const auto& root : certificates) X509_STORE_add_cert(roots.get(), root.get());
  }
  cached = roots;
  return roots;
}

absl::Status ParseCredentials(const Endpoint& endpoint, TlsCredentials& credentials) {
  if (!endpoint.insecure_skip_tls_verify) {
    credentials.roots = LoadRoots(endpoint.ca_pem);
    if (!credentials.roots) {
      return absl::InvalidArgumentError("the certificate authority holds no PEM certificate");
    }
  }
  if (endpoint.client_cert_pem.empty() && endpoint.client_key_pem.empty()) return absl::OkStatus();

  credentials.chain = ParseCertificates(endpoint.client_cert_pem);
  if (credentials.chain.empty()) {
    return absl::InvalidArgumentError("the client certificate is not a PEM certificate");
  }
  credentials.key.reset(PEM_read_bio_PrivateKey(PemReader(endpoint.client_key_pem).get(), nullptr,
                                                NoPassword, nullptr));
  if (!credentials.key) {
    return absl::InvalidArgumentError("the client key is not an unencrypted PEM key");
  }
  if (X509_check_private_key(credentials.chain[0].get(), credentials.key.get()) != 1) {
    return absl::InvalidArgumentError("the client key does not belong to the client certificate");
  }
  return absl::OkStatus();
}

// cpprestsdk makes the SSL, and behind a proxy never shows it to us. So an SSL gets its session as
// it is made, from this slot, through OpenSSL's hook for extra data.
struct SharedContext {
  SSL_CTX* context = nullptr;
  int session_index = -1;
  std::shared_ptr<TlsSession> next_session;
};

SharedContext& Shared() {
  static auto& shared = *new SharedContext;
  return shared;
}

void AttachSession(void* ssl, void* /*data*/, CRYPTO_EX_DATA* slots, int index, long /*unused*/,
                   void* context) {
  if (SSL_get_SSL_CTX(static_cast<SSL*>(ssl)) != context) return;
  CatchSocketEnd(Shared().next_session->socket_end);
  CRYPTO_set_ex_data(slots, index, new std::shared_ptr(std::move(Shared().next_session)));
}

void DetachSession(void* /*ssl*/, void* data, CRYPTO_EX_DATA* /*slots*/, int /*index*/,
                   long /*unused*/, void* /*context*/) {
  delete static_cast<std::shared_ptr<TlsSession>*>(data);
}

TlsSession& SessionOf(const SSL* ssl) {
  return **static_cast<std::shared_ptr<TlsSession>*>(SSL_get_ex_data(ssl, Shared().session_index));
}

bool UseCredentials(SSL* ssl, const TlsCredentials& credentials) {
  if (SSL_set1_verify_cert_store(ssl, credentials.roots.get()) != 1) return false;
  if (credentials.chain.empty()) return true;
  return SSL_use_certificate(ssl, credentials.chain[0].get()) == 1 &&
         SSL_use_PrivateKey(ssl, credentials.key.get()) == 1 &&
         std::all_of(credentials.chain.begin() + 1, credentials.chain.end(),
                     [ssl](const auto& issuer) { return SSL_add1_chain_cert(ssl, issuer.get()); });
}

void PrepareHandshake(const SSL* handshaking, int event, int /*value*/) {
  if (event != SSL_CB_HANDSHAKE_START) return;
  SSL* ssl = const_cast<SSL*>(handshaking);
  TlsSession& session = SessionOf(ssl);
  // This callback cannot fail. Without its roots, though, the handshake will.
  if (!InstallGate(ssl, session.socket_end, session.gate)) return;
  if (!IsIpAddress(session.server_name)) SSL_set_tlsext_host_name(ssl, session.server_name.c_str());
  if (!UseCredentials(ssl, *session.credentials)) {
    const char* reason = ERR_reason_error_string(ERR_get_error());
    session.error = absl::StrCat("cannot use the client certificate: ", reason);
    session.gate.send_until = Instant::Past();
  }
  ERR_clear_error();
}

std::string ExplainRejection(int error, const std::string& server_name) {
  switch (error) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
      return absl::StrCat("the server's certificate is not for ", Quoted(server_name),
                          "; set tls-server-name to a name that it has");
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
      return "the server's certificate is signed by an unknown authority; check "
             "certificate-authority";
    default:
      return absl::StrCat("the server's certificate is not valid: ",
                          X509_verify_cert_error_string(error));
  }
}

// Follows Go's rules: any listed certificate is an anchor, and only alternative names count.
int VerifyServer(X509_STORE_CTX* store, void* /*unused*/) {
  TlsSession& session = SessionOf(
      static_cast<SSL*>(X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx())));
  if (!session.credentials->roots) return 1;

  X509_STORE_CTX_set_verify_cb(store, [](int verified, X509_STORE_CTX*) { return verified; });
  X509_VERIFY_PARAM* rules = X509_STORE_CTX_get0_param(store);
  X509_VERIFY_PARAM_set_flags(rules, X509_V_FLAG_PARTIAL_CHAIN);
  X509_VERIFY_PARAM_set_hostflags(
      rules, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const std::string& name = session.server_name;
  const int named = IsIpAddress(name)
                        ? X509_VERIFY_PARAM_set1_ip_asc(rules, name.c_str())
                        : X509_VERIFY_PARAM_set1_host(rules, name.data(), name.size());
  if (named != 1 || name.empty()) {
    X509_STORE_CTX_set_error(store, X509_V_ERR_HOSTNAME_MISMATCH);
  } else if (X509_verify_cert(store) == 1) {
    return 1;
  }
  session.error = ExplainRejection(X509_STORE_CTX_get_error(store), name);
  return 0;
}

}  // namespace

void HideSystemRoots() {
  OriginalRoots();
  setenv(kRootsFile, "/dev/null", 1);
  setenv(kRootsFolder, "/nonexistent", 1);
}

void RestoreSystemRoots(std::map<std::string, std::string>& environment) {
  environment.erase(kRootsFile);
  environment.erase(kRootsFolder);
  environment.insert(OriginalRoots().begin(), OriginalRoots().end());
}

absl::StatusOr<std::shared_ptr<const TlsCredentials>> LoadTlsCredentials(const Endpoint& endpoint) {
  static auto& cache = *new ParseCache<const TlsCredentials>;
  std::weak_ptr<const TlsCredentials>& cached =
      cache[absl::StrCat(endpoint.insecure_skip_tls_verify ? "insecure " : "",
                         endpoint.ca_pem.size(), " ", endpoint.client_cert_pem.size(), " ",
                         endpoint.ca_pem, endpoint.client_cert_pem, endpoint.client_key_pem)];
  if (auto credentials = cached.lock()) return credentials;

  auto credentials = std::make_shared<TlsCredentials>();
  const absl::Status status = ParseCredentials(endpoint, *credentials);
  ERR_clear_error();
  if (!status.ok()) return status;
  cached = credentials;
  return credentials;
}

SSL_CTX* TlsContextFor(std::shared_ptr<TlsSession> session) {
  SharedContext& shared = Shared();
  if (shared.context == nullptr) {
    shared.context = SSL_CTX_new(TLS_client_method());
    shared.session_index =
        SSL_get_ex_new_index(0, shared.context, AttachSession, nullptr, DetachSession);
    SSL_CTX_set_min_proto_version(shared.context, TLS1_2_VERSION);
    SSL_CTX_set_options(shared.context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(shared.context, SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_info_callback(shared.context, PrepareHandshake);
    SSL_CTX_set_cert_verify_callback(shared.context, VerifyServer, nullptr);
  }
  shared.next_session = std::move(session);
  SSL_CTX_up_ref(shared.context);
  return shared.context;
}

}  // namespace sharder
