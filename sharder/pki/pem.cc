#include "sharder/pki/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <ctime>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sharder/base/encoding.h"

namespace sharder {
namespace {

OpenSslPtr<BIO> OpenPem(absl::string_view pem) {
  return OpenSslPtr<BIO>(
      BIO_new_mem_buf(pem.empty() ? "" : pem.data(), static_cast<int>(pem.size())));
}

// Without this, OpenSSL would ask on the terminal.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

struct PemBlock {
  absl::string_view label;
  bool has_headers = false;
  std::string der;

  const unsigned char* data() const { return reinterpret_cast<const unsigned char*>(der.data()); }
  int size() const { return static_cast<int>(der.size()); }
};

// As Go reads PEM: whatever is not a whole block is skipped. OpenSSL's reader stops there, or
// takes the next block for the rest of a broken one.
std::vector<PemBlock> PemBlocks(absl::string_view pem) {
  std::vector<PemBlock> blocks;
  PemBlock block;
  std::string base64;
  for (absl::string_view line : absl::StrSplit(pem, '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (absl::ConsumePrefix(&line, "-----BEGIN ")) {
      block = {.label = absl::ConsumeSuffix(&line, "-----") ? line : ""};
      base64.clear();
    } else if (absl::ConsumePrefix(&line, "-----END ")) {
      std::optional<std::string> der = DecodeBase64(base64);
      if (der && absl::ConsumeSuffix(&line, "-----") && line == block.label) {
        block.der = *std::move(der);
        blocks.push_back(std::move(block));
      }
      block = {};
      base64.clear();
    } else if (base64.empty() && absl::StrContains(line, ':')) {
      block.has_headers = true;
    } else {
      absl::StrAppend(&base64, line);
    }
  }
  return blocks;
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

std::vector<OpenSslPtr<X509>> ReadCertificates(absl::string_view pem) {
  std::vector<OpenSslPtr<X509>> certificates;
  for (const PemBlock& block : PemBlocks(pem)) {
    if (block.label != PEM_STRING_X509 && block.label != PEM_STRING_X509_OLD) continue;
    if (block.has_headers) continue;
    const unsigned char* der = block.data();
    if (X509* read = d2i_X509(nullptr, &der, block.size())) certificates.emplace_back(read);
  }
  return certificates;
}

OpenSslPtr<EVP_PKEY> ReadPrivateKey(absl::string_view pem) {
  for (const PemBlock& block : PemBlocks(pem)) {
    if (!absl::EndsWith(block.label, "PRIVATE KEY")) continue;
    const unsigned char* der = block.data();
    OpenSslPtr<EVP_PKEY> key(d2i_AutoPrivateKey(nullptr, &der, block.size()));
    if (key != nullptr) return key;
  }
  return nullptr;
}

absl::StatusOr<absl::Time> CheckCertificates(absl::string_view pem) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  const auto certificates = ReadCertificates(pem);
  std::tm not_after{};
  if (certificates.empty() ||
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

absl::Status CheckStrictPem(absl::string_view pem) {
  ERR_clear_error();
  const absl::Cleanup forget_errors = ERR_clear_error;
  const OpenSslPtr<BIO> input = OpenPem(pem);
  size_t certificates = 0;
  while (OpenSslPtr<X509>(PEM_read_bio_X509(input.get(), nullptr, NoPassphrase, nullptr))) {
    ++certificates;
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE ||
      certificates < ReadCertificates(pem).size()) {
    return absl::InvalidArgumentError(
        "holds no certificate or a damaged one; copy the whole certificate again");
  }
  const OpenSslPtr<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(OpenPem(pem).get(), nullptr, NoPassphrase, nullptr));
  if (key == nullptr && ReadPrivateKey(pem) != nullptr) {
    return absl::InvalidArgumentError(
        "holds a key whose BEGIN line names another format, or that is indented; correct that");
  }
  return absl::OkStatus();
}

}  // namespace sharder
