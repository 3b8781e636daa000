// The text that is hashed to place an object.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace sharder {

enum class PartitionBy { kObject, kNamespace, kCluster, kRootOwner };

struct KeyParts {
  absl::string_view cluster;  // Empty for the control cluster.
  absl::string_view group;
  absl::string_view kind;
  absl::string_view ns;  // Empty for a cluster-scoped object.
  absl::string_view name;
};

// kObject:    [<cluster>/]<group>/<kind>/<namespace>/<name>
// kNamespace: [<cluster>/]<namespace>, or as kObject for a cluster-scoped object
// kCluster:   <cluster>
// kRootOwner: as kObject, of the root of the family
std::string PlacementKey(PartitionBy partition_by, const KeyParts& parts);

}  // namespace sharder
