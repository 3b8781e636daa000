#include "sharder/pki/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <ctime>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "sharder/yaml/encoding.h"

namespace sharder {
namespace {

using PemInput = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

PemInput OpenPem(absl::string_view pem) {
  return {BIO_new_mem_buf(pem.empty() ? "" : pem.data(), static_cast<int>(pem.size())), BIO_free};
}

// Without this, OpenSSL would ask on the terminal.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

Certificate NextCertificate(const PemInput& input) {
  return {PEM_read_bio_X509(input.get(), nullptr, NoPassphrase, nullptr), X509_free};
}

}  // namespace

absl::StatusOr<std::string> CleanPem(absl::string_view bytes) {
  const auto text = DecodeText(bytes);
  if (!text.ok() || !absl::StrContains(*text, "-----BEGIN ")) {
    return absl::InvalidArgumentError(
        "is not PEM; it must hold a \"-----BEGIN\" block (base64-encoded twice, or DER?)");
  }
  std::string pem;
  pem.reserve(text->size() + 1);
  for (const absl::string_view line : absl::StrSplit(*text, '\n', absl::SkipWhitespace())) {
    absl::StrAppend(&pem, absl::StripAsciiWhitespace(line), "\n");
  }
  return pem;
}

absl::StatusOr<absl::Time> CheckCertificates(absl::string_view pem) {
  ERR_clear_error();
  const absl::Cleanup forget_errors = ERR_clear_error;
  const PemInput input = OpenPem(pem);
  const Certificate first = NextCertificate(input);
  while (first != nullptr && NextCertificate(input) != nullptr) {
  }
  std::tm not_after{};
  if (first == nullptr || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE ||
      ASN1_TIME_to_tm(X509_get0_notAfter(first.get()), &not_after) != 1) {
    return absl::InvalidArgumentError(
        "holds no certificate or a damaged one; copy the whole certificate again");
  }
  return absl::FromTM(not_after, absl::UTCTimeZone());
}

absl::Status CheckKey(absl::string_view key_pem, absl::string_view cert_pem) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(OpenPem(key_pem).get(), nullptr, NoPassphrase, nullptr),
      EVP_PKEY_free);
  if (key == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrContains(key_pem, "ENCRYPTED")
            ? "is protected by a passphrase; decrypt it with `openssl pkey`"
            : "holds no private key or a damaged one; copy the whole key again");
  }
  const Certificate certificate = NextCertificate(OpenPem(cert_pem));
  if (certificate == nullptr || X509_check_private_key(certificate.get(), key.get()) != 1) {
    return absl::InvalidArgumentError(
        "does not belong to the certificate; use the key that it was issued for");
  }
  return absl::OkStatus();
}

}  // namespace sharder
