#include "sharder/pki/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <ctime>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "sharder/base/encoding.h"

namespace sharder {
namespace {

OpenSslPtr<BIO> OpenPem(absl::string_view pem) {
  return OpenSslPtr<BIO>(
      BIO_new_mem_buf(pem.empty() ? "" : pem.data(), static_cast<int>(pem.size())));
}

// Without this, OpenSSL would ask on the terminal.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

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

std::vector<OpenSslPtr<X509>> ReadCertificates(absl::string_view pem) {
  std::vector<OpenSslPtr<X509>> certificates;
  const OpenSslPtr<BIO> input = OpenPem(pem);
  while (X509* certificate = PEM_read_bio_X509(input.get(), nullptr, NoPassphrase, nullptr)) {
    certificates.emplace_back(certificate);
  }
  return certificates;
}

OpenSslPtr<EVP_PKEY> ReadPrivateKey(absl::string_view pem) {
  return OpenSslPtr<EVP_PKEY>(
      PEM_read_bio_PrivateKey(OpenPem(pem).get(), nullptr, NoPassphrase, nullptr));
}

absl::StatusOr<absl::Time> CheckCertificates(absl::string_view pem) {
  ERR_clear_error();
  const absl::Cleanup forget_errors = ERR_clear_error;
  const auto certificates = ReadCertificates(pem);
  std::tm not_after{};
  if (certificates.empty() || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE ||
      ASN1_TIME_to_tm(X509_get0_notAfter(certificates[0].get()), &not_after) != 1) {
    return absl::InvalidArgumentError(
        "holds no certificate or a damaged one; copy the whole certificate again");
  }
  return absl::FromTM(not_after, absl::UTCTimeZone());
}

absl::Status CheckKey(absl::string_view key_pem, absl::string_view cert_pem) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  const OpenSslPtr<EVP_PKEY> key = ReadPrivateKey(key_pem);
  if (key == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrContains(key_pem, "ENCRYPTED")
            ? "is protected by a passphrase; decrypt it with `openssl pkey`"
            : "holds no private key or a damaged one; copy the whole key again");
  }
  const auto chain = ReadCertificates(cert_pem);
  if (chain.empty() || X509_check_private_key(chain[0].get(), key.get()) != 1) {
    return absl::InvalidArgumentError(
        "does not belong to the certificate; use the key that it was issued for");
  }
  return absl::OkStatus();
}

}  // namespace sharder
