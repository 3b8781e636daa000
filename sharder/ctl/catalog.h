// Finds every resource of a cluster that can carry labels.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "sharder/api/object.h"
#include "sharder/ctl/kube_client.h"

namespace sharder {

struct Catalog {
  // Those that can be listed and patched, sorted, each in the most preferred version that has it.
  std::vector<ApiResource> resources;
  // Of single groups, such as one whose aggregated API server is down.
  std::vector<absl::Status> failures;
};

// Reads only the `groups` given, or all if there are none.
absl::StatusOr<Catalog> ReadCatalog(KubeClient& kube, const std::vector<std::string>& groups);

}  // namespace sharder
