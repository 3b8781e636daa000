// Reads the Secrets in which other tools describe a cluster.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "sharder/base/json.h"
#include "sharder/fleet/cluster_spec.h"
#include "sharder/kube/query.h"

namespace sharder {

enum class SecretFormat { kMulticlusterRuntime, kArgoCd, kClusterApi };

// Finds all Secrets of a format in `ns`, and as few others as selectors allow.
Query SecretQuery(SecretFormat format, const std::string& ns);

// The first format that fits, if any.
std::optional<SecretFormat> FormatOf(JsonView secret);

// Takes inline credentials or a provider's name, for a verified TLS server. An error names the
// field and the fix, and never quotes a credential. Certificates are left to
// CheckInlineCredentials.
absl::StatusOr<DescribedCluster> ParseClusterSecret(SecretFormat format, JsonView secret);

}  // namespace sharder
