// Asks a cluster what it serves, and what we may do there.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/api/object.h"
#include "sharder/kube/api_client.h"

namespace sharder {

// Finds the preferred version among those that have the resource, with no cache. Fails with
// kNotFound if it is not served, and with kFailedPrecondition if it is served without one of get,
// list, watch and patch. Those two messages say so in words fit for a ring's status.
[[nodiscard]] Handle Discover(ApiClient& client, GroupResource name,
                              std::function<void(absl::StatusOr<ApiResource>)> done);

// Those of `verbs` that we lack in `ns` (empty for cluster-wide), in their given order. Asks with
// one SelfSubjectAccessReview after another, so that it needs one connection.
[[nodiscard]] Handle FindMissingVerbs(
    ApiClient& client, GroupResource name, std::string ns, std::vector<std::string> verbs,
    std::function<void(absl::StatusOr<std::vector<std::string>>)> done);

}  // namespace sharder
