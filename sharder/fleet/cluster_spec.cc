#include "sharder/fleet/cluster_spec.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "sharder/api/names.h"
#include "sharder/base/encoding.h"
#include "sharder/base/text.h"
#include "sharder/protocol/labels.h"

namespace sharder {

absl::Status CheckClusterName(absl::string_view name) {
  // Printable leaves valid UTF-8 alone. Anything else could not go into a status or a gRPC reply.
  const bool text = IsOneLine(name) && !absl::StrContains(Printable(name), "\\x");
  if (!name.empty() && name.size() <= 253 && text) return absl::OkStatus();
  return absl::InvalidArgumentError("a cluster's name must be one line of 1 to 253 bytes of UTF-8");
}

Labels ClusterLabels(const std::string& name, Labels source_labels) {
  const LabelKeys ours = LabelKeys::ForRing("");
  std::erase_if(source_labels, [&ours](const auto& label) {
    return label.first == kClusterNameLabel || absl::StartsWith(label.first, ours.shard) ||
           absl::StartsWith(label.first, ours.drain);
  });
  if (IsLabelValue(name)) source_labels.emplace_back(kClusterNameLabel, name);
  std::sort(source_labels.begin(), source_labels.end());
  return source_labels;
}

}  // namespace sharder
