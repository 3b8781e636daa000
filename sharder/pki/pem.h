// Looks into certificates and keys, so that a bad one is named before a handshake fails on it.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace sharder {

// PEM as it was saved or pasted, in the form that OpenSSL reads: no indentation, no blank lines.
absl::StatusOr<std::string> CleanPem(absl::string_view bytes);

// Checks all certificates in `pem`, and returns when the first one expires.
absl::StatusOr<absl::Time> CheckCertificates(absl::string_view pem);

// Checks that the key can be read and belongs to the first certificate.
absl::Status CheckKey(absl::string_view key_pem, absl::string_view cert_pem);

}  // namespace sharder
