#include "test/unit/loopback/certificates.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <utility>

#include "sharder/pki/pem.h"

namespace sharder {
namespace {

template <typename Write>
std::string Written(const Write& write) {
  const OpenSslPtr<BIO> out(BIO_new(BIO_s_mem()));
  write(out.get());
  char* data = nullptr;
  const auto size = BIO_get_mem_data(out.get(), &data);
  return {data, static_cast<size_t>(size)};
}

// Self-signed if `issuer` is null.
TestCertificate MakeCertificate(const TestCertificate* issuer, const std::string& name,
                                int extension_id, const std::string& extension, int days) {
  const OpenSslPtr<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const OpenSslPtr<X509> cert(X509_new());
  X509_set_version(cert.get(), X509_VERSION_3);
  X509_set_pubkey(cert.get(), key.get());
  X509_time_adj_ex(X509_getm_notBefore(cert.get()), -10, 0, nullptr);
  X509_time_adj_ex(X509_getm_notAfter(cert.get()), days, 0, nullptr);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(cert.get()), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  if (!extension.empty()) {
    X509_EXTENSION* made = X509V3_EXT_conf_nid(nullptr, nullptr, extension_id, extension.c_str());
    X509_add_ext(cert.get(), made, -1);
    X509_EXTENSION_free(made);
  }

  OpenSslPtr<X509> issuer_cert;
  OpenSslPtr<EVP_PKEY> issuer_key;
  if (issuer != nullptr) {
    issuer_cert = std::move(ReadCertificates(issuer->cert_pem).at(0));
    issuer_key = ReadPrivateKey(issuer->key_pem);
  }
  X509_set_issuer_name(cert.get(), X509_get_subject_name((issuer_cert ? issuer_cert : cert).get()));
  X509_sign(cert.get(), (issuer_key ? issuer_key : key).get(), EVP_sha256());
  return {Written([&](BIO* out) { PEM_write_bio_X509(out, cert.get()); }),
          Written([&](BIO* out) { PEM_write_bio_PrivateKey(out, key.get(), {}, {}, 0, {}, {}); })};
}

}  // namespace

TestCertificate TestCertificate::Authority(const std::string& name) {
  return MakeCertificate(nullptr, name, NID_basic_constraints, "critical,CA:TRUE", 1);
}

TestCertificate TestCertificate::Issue(const std::string& name, const std::string& alt_names,
                                       int days) const {
  return MakeCertificate(this, name, NID_subject_alt_name, alt_names, days);
}

TestCertificate TestCertificate::IssueAuthority(const std::string& name) const {
  return MakeCertificate(this, name, NID_basic_constraints, "critical,CA:TRUE", 1);
}

}  // namespace sharder
