// Finds every resource of a cluster that can carry labels.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/api/object.h"
#include "sharder/ctl/kube_client.h"

namespace sharder {

// Whether kubectl takes `text` for the resource: its plural, its kind or one of `aliases`, in any
// case, and perhaps followed by its group, or by its version and group.
bool IsSpelling(absl::string_view text, const ApiResource& resource,
                std::vector<std::string> aliases = {});

struct Catalog {
  // The resources that `text` is a spelling of.
  std::vector<ApiResource> Spelt(absl::string_view text) const;

  // Those that can be listed and patched, sorted, each in the most preferred version that has it.
  std::vector<ApiResource> resources;
  std::map<GroupResource, std::vector<std::string>> aliases;  // Singulars and short names.
  // Of single groups, such as one whose aggregated API server is down.
  std::vector<absl::Status> failures;
};

// Reads only the `groups` given, or all if there are none.
absl::StatusOr<Catalog> ReadCatalog(KubeClient& kube, const std::vector<std::string>& groups);

}  // namespace sharder
