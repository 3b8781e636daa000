// One workload cluster, and the rules for its name and labels, whatever its source.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "sharder/api/object.h"
#include "sharder/kube/config/access_request.h"
#include "sharder/kube/config/rest_config.h"
#include "sharder/kube/event_recorder.h"

namespace sharder {

// What a Secret or a ClusterProfile says of its cluster.
struct DescribedCluster {
  std::string name;
  std::vector<AccessRequest> ways;  // At least one. If there are more, each names a provider.
  std::vector<std::string> notes;   // The fields that are not heeded, one sentence each.
};

struct ClusterSpec {
  std::string name;  // Never empty.
  // Includes kClusterNameLabel, and leaves out the shard and drain labels of its object.
  Labels labels;
  RestConfig config;
  std::string source;  // For people: `Secret fleet/eu-1`, `context "eu-1" of /etc/fleet.yaml`.
  std::optional<EventSubject> object;       // The Secret or the ClusterProfile.
  absl::Time since = absl::InfinitePast();  // When the source was created, if that is known.
  std::vector<std::string> notes;           // Its source's settings that are not heeded.

  friend bool operator==(const ClusterSpec&, const ClusterSpec&) = default;
};

absl::Status CheckClusterName(absl::string_view name);

// The labels of a cluster whose source has `source_labels`.
Labels ClusterLabels(const std::string& name, Labels source_labels);

}  // namespace sharder
