// Asks a cluster what it serves.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "sharder/api/object.h"
#include "sharder/kube/api_client.h"

namespace sharder {

// One of the `resources` that discovery lists for a group's version.
struct DiscoveredResource {
  DiscoveredResource(const std::string& group, const std::string& version, JsonView entry);

  ApiResource api;
  std::set<std::string> verbs;
};

// The escaped path of a group's discovery document, or of that of one of its versions.
std::string DiscoveryPath(const std::string& group, const std::string& version = "");

// Finds the preferred version among those that have the resource, with no cache. Fails with
// kNotFound if it is not served, and with kFailedPrecondition if it is served without one of get,
// list, watch and patch. Those two messages say so in words fit for a user.
[[nodiscard]] Handle Discover(ApiClient& client, GroupResource name,
                              std::function<void(absl::StatusOr<ApiResource>)> done);

}  // namespace sharder
