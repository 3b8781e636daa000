#include "sharder/pki/self_signed.h"

#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "sharder/pki/openssl_ptr.h"

namespace sharder {
namespace {

bool Describe(X509* certificate) {
  uint64_t serial = 0;
  X509_NAME* name = X509_get_subject_name(certificate);
  X509_EXTENSION* names = X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name,
                                              "DNS:localhost,IP:127.0.0.1,IP:::1");
  const bool described =
      names != nullptr && X509_add_ext(certificate, names, -1) == 1 &&
      X509_set_version(certificate, X509_VERSION_3) == 1 &&
      RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof(serial)) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) == 1 &&
      X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>("sharder"), -1, -1,
                                 0) == 1 &&
      X509_set_issuer_name(certificate, name) == 1 &&
      X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, nullptr) != nullptr &&
      X509_time_adj_ex(X509_getm_notAfter(certificate), 3650, 0, nullptr) != nullptr;
  X509_EXTENSION_free(names);
  return described;
}

}  // namespace

absl::Status UseSelfSignedCertificate(SSL_CTX* context) {
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);

  const OpenSslPtr<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const OpenSslPtr<X509> certificate(X509_new());
  if (key && certificate && Describe(certificate.get()) &&
      X509_set_pubkey(certificate.get(), key.get()) == 1 &&
      X509_sign(certificate.get(), key.get(), EVP_sha256()) > 0 &&
      SSL_CTX_use_cert_and_key(context, certificate.get(), key.get(), nullptr, 1) == 1) {
    return absl::OkStatus();
  }
  return absl::InternalError(
      absl::StrCat("cannot make a certificate: ", ERR_reason_error_string(ERR_get_error())));
}

}  // namespace sharder
