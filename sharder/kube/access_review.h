// Asks a cluster what we may do there.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/api/object.h"
#include "sharder/kube/api_client.h"

namespace sharder {

// Those of `verbs` that we lack in `ns` (empty for cluster-wide), in their given order. Asks with
// one SelfSubjectAccessReview after another, so that it needs one connection.
[[nodiscard]] Handle FindMissingVerbs(
    ApiClient& client, GroupResource name, std::string ns, std::vector<std::string> verbs,
    std::function<void(absl::StatusOr<std::vector<std::string>>)> done);

}  // namespace sharder
