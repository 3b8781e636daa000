#include "test/unit/support/samples.h"

#include <openssl/ec.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <memory>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace sharder::samples {
namespace {

template <typename Write>
std::string PemOf(Write write) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> output(BIO_new(BIO_s_mem()), BIO_free);
  write(output.get());
  char* data = nullptr;
  const size_t size = BIO_get_mem_data(output.get(), &data);
  return {data, size};
}

}  // namespace

KeyPair NewKeyPair(absl::Time not_after) {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> cert(X509_new(), X509_free);
  ASN1_TIME_set(X509_getm_notBefore(cert.get()), 0);
  ASN1_TIME_set(X509_getm_notAfter(cert.get()), absl::ToTimeT(not_after));
  X509_set_pubkey(cert.get(), key.get());
  X509_sign(cert.get(), key.get(), EVP_sha256());
  return {PemOf([&](BIO* output) { PEM_write_bio_X509(output, cert.get()); }),
          PemOf([&](BIO* output) {
            PEM_write_bio_PrivateKey(output, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          })};
}

std::string Base64(absl::string_view bytes) { return absl::Base64Escape(bytes); }

std::map<std::string, std::string> Savings(const std::string& text) {
  const std::string crlf = absl::StrReplaceAll(text + "\n", {{"\n", "\r\n"}});
  std::string little_endian;
  std::string big_endian;
  for (const char c : crlf) {
    little_endian += {c, '\0'};
    big_endian += {'\0', c};
  }
  return {{"echo", text + "\n"},
          {"blank lines", "\n" + text + " \n\n"},
          {"Git on Windows", crlf},
          {"converted twice", absl::StrReplaceAll(crlf, {{"\n", "\r\n"}})},
          {"Notepad", "\xEF\xBB\xBF" + crlf},
          {"copy", crlf + "\x1A"},
          {"PowerShell", "\xFF\xFE" + little_endian},
          {"big-endian UTF-16", "\xFE\xFF" + big_endian},
          {"UTF-16 with no mark", little_endian}};
}

Host HostWith(std::map<std::string, std::string> files,
              std::map<std::string, std::string> variables) {
  return {.variables = std::move(variables),
          .read_file = [files = std::move(files)](const std::string& path,
                                                  size_t max_bytes) -> absl::StatusOr<std::string> {
            const auto found = files.find(path);
            if (found == files.end()) return absl::NotFoundError("no such file");
            if (found->second.size() > max_bytes) return absl::ResourceExhaustedError("too large");
            return found->second;
          }};
}

std::string KubeconfigWith(absl::string_view cluster, absl::string_view user) {
  return absl::StrCat("clusters: [{name: c, cluster: {", cluster, "}}]\n",  //
                      "users: [{name: u, user: {", user, "}}]\n",
                      "contexts: [{name: main, context: {cluster: c, user: u}}]\n",
                      "current-context: main\n");
}

}  // namespace sharder::samples
