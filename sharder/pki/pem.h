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

// The certificates in `pem`, up to the first that is damaged.
std::vector<OpenSslPtr<X509>> ReadCertificates(absl::string_view pem);

// Null if `pem` holds no key, or one that is damaged or needs a passphrase.
OpenSslPtr<EVP_PKEY> ReadPrivateKey(absl::string_view pem);

// Checks all certificates in `pem`, and returns when the first one expires.
absl::StatusOr<absl::Time> CheckCertificates(absl::string_view pem);

// Checks that the key can be read and belongs to the first certificate.
absl::Status CheckKey(absl::string_view key_pem, absl::string_view cert_pem);

}  // namespace sharder
