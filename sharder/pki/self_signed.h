// The certificate of the metrics endpoint, made at start and kept in memory only.
#pragma once

#include <openssl/types.h>

#include "absl/status/status.h"

namespace sharder {

// Gives a server's context a new key, and a certificate for localhost.
absl::Status UseSelfSignedCertificate(SSL_CTX* context);

}  // namespace sharder
