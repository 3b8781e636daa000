// Reads the Secrets in which other tools describe a cluster.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "sharder/base/json.h"
#include "sharder/kube/config/rest_config.h"
#include "sharder/kube/query.h"

namespace sharder {

enum class SecretForm { kMulticlusterRuntime, kArgoCd, kClusterApi };

// Finds all Secrets of a form in `ns`, and as few others as selectors allow.
Query SecretQuery(SecretForm form, const std::string& ns);

// The first form that fits, if any.
std::optional<SecretForm> FormOf(JsonView secret);

struct SecretCluster {
  std::string name;
  RestConfig config;
};

// Takes inline credentials for a verified TLS server, and nothing else. An error names the field
// and the fix, and never quotes a credential. Certificates are left to CheckInlineCredentials.
absl::StatusOr<SecretCluster> ParseClusterSecret(SecretForm form, JsonView secret);

}  // namespace sharder
