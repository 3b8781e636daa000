#include "sharder/admin/tls_files.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <memory>

#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

using TlsContext = std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)>;

TlsContext NewTlsContext() {
  TlsContext context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  // Or else an encrypted key would prompt on the terminal.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });
  return context;
}

absl::Status BadTlsFile(const std::string& file, absl::string_view expected) {
  ERR_clear_error();
  if (access(file.c_str(), R_OK) != 0) {
    return absl::InvalidArgumentError(
        absl::ErrnoToStatus(errno, absl::StrCat("cannot read ", Quoted(file))).message());
  }
  return absl::InvalidArgumentError(absl::StrCat(Quoted(file), " must hold ", expected));
}

}  // namespace

absl::Status CheckKeyPairFiles(const std::string& cert_file, const std::string& key_file) {
  const TlsContext context = NewTlsContext();
  if (SSL_CTX_use_certificate_chain_file(context.get(), cert_file.c_str()) != 1) {
    return BadTlsFile(cert_file, "a certificate in PEM");
  }
  if (SSL_CTX_use_PrivateKey_file(context.get(), key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    return BadTlsFile(key_file,
                      absl::StrCat("the unencrypted key of ", Quoted(cert_file), " in PEM"));
  }
  return absl::OkStatus();
}

absl::Status CheckCaFile(const std::string& ca_file) {
  if (SSL_CTX_load_verify_locations(NewTlsContext().get(), ca_file.c_str(), nullptr) != 1) {
    return BadTlsFile(ca_file, "CA certificates in PEM");
  }
  return absl::OkStatus();
}

}  // namespace sharder
