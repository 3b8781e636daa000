// Checks TLS files before gRPC gets them, which would only say that a handshake failed.
#pragma once

#include <string>

#include "absl/status/status.h"

namespace sharder {

// Each error names the file and what it should hold.
absl::Status CheckKeyPairFiles(const std::string& cert_file, const std::string& key_file);
absl::Status CheckCaFile(const std::string& ca_file);

}  // namespace sharder
