// Reads certificates and keys, and names a bad one before a handshake fails on it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sharder/pki/openssl_ptr.h"

namespace sharder {

// PEM as it was saved or pasted, in the form that OpenSSL reads: no indentation, no blank lines.
absl::StatusOr<std::string> CleanPem(absl::string_view bytes);

// The certificates in `pem`. As Go does, it skips damaged ones and all else.
std::vector<OpenSslPtr<X509>> ReadCertificates(absl::string_view pem);

// The first key in `pem`: PKCS#1, PKCS#8 or SEC 1, whichever of them its label names. Null if there
// is none, or only one that is damaged or needs a passphrase.
OpenSslPtr<EVP_PKEY> ReadPrivateKey(absl::string_view pem);

// Checks that `pem` has a certificate, and returns when the first one expires.
absl::StatusOr<absl::Time> CheckCertificates(absl::string_view pem);

// Checks that the key can be read and belongs to the first certificate.
absl::Status CheckKey(absl::string_view key_pem, absl::string_view cert_pem);

// For a file that goes to gRPC, which does not make those allowances.
absl::Status CheckStrictPem(absl::string_view pem);

}  // namespace sharder
