// Reads the Secrets in which other tools describe a cluster.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "sharder/base/json.h"
#include "sharder/kube/config/rest_config.h"
#include "sharder/kube/query.h"

namespace sharder {

enum class SecretFormat { kMulticlusterRuntime, kArgoCd, kClusterApi };

// Finds all Secrets of a format in `ns`, and as few others as selectors allow.
Query SecretQuery(SecretFormat format, const std::string& ns);

// The first format that fits, if any.
std::optional<SecretFormat> FormatOf(JsonView secret);

struct SecretCluster {
  std::string name;
  RestConfig config;
};

// Takes inline credentials for a verified TLS server, and nothing else. An error names the field
// and the fix, and never quotes a credential. Certificates are left to CheckInlineCredentials.
absl::StatusOr<SecretCluster> ParseClusterSecret(SecretFormat format, JsonView secret);

}  // namespace sharder
