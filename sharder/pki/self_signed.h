// Certificates for our own servers, made at start and kept in memory only.
#pragma once

#include <openssl/types.h>

#include <string>

#include "absl/status/statusor.h"

namespace sharder {

// Gives a server's context a new key, and a certificate for localhost.
absl::Status UseSelfSignedCertificate(SSL_CTX* context);

// The same for clients that verify it, some of which refuse a certificate that is its own
// authority. Returns the PEM of a new authority, whose key is thrown away.
absl::StatusOr<std::string> UseCertificateOfNewAuthority(SSL_CTX* context);

}  // namespace sharder
