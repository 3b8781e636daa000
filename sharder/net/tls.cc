#include "sharder/net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <cstdlib>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "sharder/base/text.h"
#include "sharder/base/url.h"
#include "sharder/pki/chain_search.h"
#include "sharder/pki/pem.h"

namespace sharder {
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

// They are many, so all who use them share one copy.
std::shared_ptr<X509_STORE> SystemRoots() {
  static std::weak_ptr<X509_STORE> in_use;
  if (auto roots = in_use.lock()) return roots;
  std::shared_ptr<X509_STORE> roots = OpenSslPtr<X509_STORE>(X509_STORE_new());
  X509_STORE_load_file(roots.get(), OriginalRoots(kRootsFile, X509_get_default_cert_file()));
  X509_STORE_load_path(roots.get(), OriginalRoots(kRootsFolder, X509_get_default_cert_dir()));
  in_use = roots;
  return roots;
}

// Null if there are none.
std::shared_ptr<X509_STORE> StoreOf(const std::vector<OpenSslPtr<X509>>& certificates) {
  if (certificates.empty()) return nullptr;
  OpenSslPtr<X509_STORE> roots(X509_STORE_new());
  for (const auto& root : certificates) X509_STORE_add_cert(roots.get(), root.get());
  return roots;
}

bool UseClientCertificate(SSL_CTX* context, const TlsSettings& settings) {
  bool used = SSL_CTX_use_certificate(context, settings.chain[0].get()) == 1 &&
              SSL_CTX_use_PrivateKey(context, settings.key.get()) == 1;
  for (size_t i = 1; used && i < settings.chain.size(); ++i) {
    used = SSL_CTX_add1_chain_cert(context, settings.chain[i].get()) == 1;
  }
  return used;
}

// Where a context keeps its TlsSession.
int SessionIndex() {
  static const int index = SSL_CTX_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
  return index;
}

// Behind a proxy, this is our first sight of the SSL.
void OnHandshakeEvent(const SSL* ssl, int event, int /*value*/) {
  if (event != SSL_CB_HANDSHAKE_START) return;
  auto& session =
      *static_cast<TlsSession*>(SSL_CTX_get_ex_data(SSL_get_SSL_CTX(ssl), SessionIndex()));
  if (session.gate != nullptr) session.gate->GuardTls(ssl);
  const std::string& name = session.settings.server_name;
  if (!IsIpAddress(name)) SSL_set_tlsext_host_name(const_cast<SSL*>(ssl), name.c_str());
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

// Follows Go's rules: any listed certificate is an anchor, any valid chain will do, and only
// alternative names count.
int VerifyServer(X509_STORE_CTX* store, void* argument) {
  TlsSession& session = *static_cast<TlsSession*>(argument);
  if (!session.settings.roots) return 1;

  X509_STORE_CTX_set_verify_cb(store, [](int verified, X509_STORE_CTX*) { return verified; });
  X509_VERIFY_PARAM* rules = X509_STORE_CTX_get0_param(store);
  X509_VERIFY_PARAM_set_flags(rules, X509_V_FLAG_PARTIAL_CHAIN);
  X509_VERIFY_PARAM_set_hostflags(
      rules, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const std::string& name = session.settings.server_name;
  const int named = IsIpAddress(name)
                        ? X509_VERIFY_PARAM_set1_ip_asc(rules, name.c_str())
                        : X509_VERIFY_PARAM_set1_host(rules, name.data(), name.size());
  if (named != 1 || name.empty()) {
    X509_STORE_CTX_set_error(store, X509_V_ERR_HOSTNAME_MISMATCH);
  } else if (X509_verify_cert(store) == 1 ||
             HasAnotherValidChain(store, session.settings.authorities)) {
    X509_STORE_CTX_set_error(store, X509_V_OK);
    return 1;
  }
  session.rejection = ExplainRejection(X509_STORE_CTX_get_error(store), name);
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

absl::StatusOr<TlsSettings> TlsSettings::Parse(const Endpoint& endpoint, const std::string& host) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  const std::string& name = endpoint.tls_server_name.empty() ? host : endpoint.tls_server_name;
  TlsSettings settings{.server_name = std::string(absl::StripSuffix(name, "."))};
  if (!endpoint.insecure_skip_tls_verify) {
    settings.authorities = ReadCertificates(endpoint.ca_pem);
    settings.roots = endpoint.ca_pem.empty() ? SystemRoots() : StoreOf(settings.authorities);
    if (!settings.roots) {
      return absl::InvalidArgumentError("the certificate authority holds no PEM certificate");
    }
  }
  if (endpoint.client_cert_pem.empty() && endpoint.client_key_pem.empty()) return settings;

  settings.chain = ReadCertificates(endpoint.client_cert_pem);
  if (settings.chain.empty()) {
    return absl::InvalidArgumentError("the client certificate is not a PEM certificate");
  }
  settings.key = ReadPrivateKey(endpoint.client_key_pem);
  if (!settings.key) {
    return absl::InvalidArgumentError("the client key is not an unencrypted PEM key");
  }
  if (X509_check_private_key(settings.chain[0].get(), settings.key.get()) != 1) {
    return absl::InvalidArgumentError("the client key does not belong to the client certificate");
  }
  return settings;
}

absl::Status TlsSession::Configure(SSL_CTX* context) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_ex_data(context, SessionIndex(), this);
  SSL_CTX_set_info_callback(context, OnHandshakeEvent);
  SSL_CTX_set_cert_verify_callback(context, VerifyServer, this);
  if (settings.roots) SSL_CTX_set1_cert_store(context, settings.roots.get());
  ERR_clear_error();
  if (settings.chain.empty() || UseClientCertificate(context, settings)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("cannot use the client certificate: ",
                                                 ERR_reason_error_string(ERR_get_error())));
}

}  // namespace sharder
