#include "sharder/placement/key.h"

#include "absl/strings/str_cat.h"

namespace sharder {

std::string PlacementKey(PartitionBy partition_by, const KeyParts& parts) {
  if (partition_by == PartitionBy::kCluster) return std::string(parts.cluster);
  const absl::string_view slash = parts.cluster.empty() ? "" : "/";
  if (partition_by == PartitionBy::kNamespace && !parts.ns.empty()) {
    return absl::StrCat(parts.cluster, slash, parts.ns);
  }
  return absl::StrCat(parts.cluster, slash, parts.group, "/", parts.kind, "/", parts.ns, "/",
                      parts.name);
}

}  // namespace sharder
