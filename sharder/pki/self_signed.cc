#include "sharder/pki/self_signed.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sharder/pki/openssl_ptr.h"

namespace sharder {
namespace {

using Extensions = std::vector<std::pair<int, const char*>>;

constexpr const char* kLoopbackNames = "DNS:localhost,IP:127.0.0.1,IP:::1";

struct Issued {
  OpenSslPtr<EVP_PKEY> key{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")};
  OpenSslPtr<X509> certificate{X509_new()};
};

bool Extend(X509* certificate, X509* issuer, const Extensions& extensions) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, &context, id, value);
    const bool added = extension != nullptr && X509_add_ext(certificate, extension, -1) == 1;
    X509_EXTENSION_free(extension);
    if (!added) return false;
  }
  return true;
}

// `issuer` may be `subject`.
bool Issue(const Issued& subject, const char* name, const Extensions& extensions,
           const Issued& issuer) {
  X509* certificate = subject.certificate.get();
  uint64_t serial = 0;
  return subject.key && certificate != nullptr &&
         X509_set_version(certificate, X509_VERSION_3) == 1 &&
         RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof(serial)) == 1 &&
         ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) == 1 &&
         X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                    reinterpret_cast<const unsigned char*>(name), -1, -1, 0) == 1 &&
         X509_set_issuer_name(certificate, X509_get_subject_name(issuer.certificate.get())) == 1 &&
         X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, nullptr) != nullptr &&
         X509_time_adj_ex(X509_getm_notAfter(certificate), 3650, 0, nullptr) != nullptr &&
         X509_set_pubkey(certificate, subject.key.get()) == 1 &&
         Extend(certificate, issuer.certificate.get(), extensions) &&
         X509_sign(certificate, issuer.key.get(), EVP_sha256()) > 0;
}

bool ServeWith(SSL_CTX* context, const Issued& server) {
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  return SSL_CTX_use_cert_and_key(context, server.certificate.get(), server.key.get(), nullptr,
                                  1) == 1;
}

absl::Status CannotIssue() {
  return absl::InternalError(
      absl::StrCat("cannot make a certificate: ", ERR_reason_error_string(ERR_get_error())));
}

}  // namespace

absl::Status UseSelfSignedCertificate(SSL_CTX* context) {
  const Issued server;
  const bool used = Issue(server, "sharder", {{NID_subject_alt_name, kLoopbackNames}}, server) &&
                    ServeWith(context, server);
  return used ? absl::OkStatus() : CannotIssue();
}

absl::StatusOr<std::string> UseCertificateOfNewAuthority(SSL_CTX* context) {
  const Issued authority;
  const Issued server;
  const OpenSslPtr<BIO> pem(BIO_new(BIO_s_mem()));
  const bool used = Issue(authority, "sharder authority",
                          {{NID_basic_constraints, "critical,CA:TRUE"},
                           {NID_key_usage, "critical,keyCertSign"},
                           {NID_subject_key_identifier, "hash"}},
                          authority) &&
                    Issue(server, "sharder",
                          {{NID_subject_alt_name, kLoopbackNames},
                           {NID_ext_key_usage, "serverAuth"},
                           {NID_authority_key_identifier, "keyid"}},
                          authority) &&
                    ServeWith(context, server) && pem &&
                    PEM_write_bio_X509(pem.get(), authority.certificate.get()) == 1;
  if (!used) return CannotIssue();
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(pem.get(), &text);
  return std::string(text, size);
}

}  // namespace sharder
