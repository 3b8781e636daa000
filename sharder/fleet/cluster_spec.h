// One workload cluster, and the rules for its name and labels, whatever its source.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "sharder/api/object.h"
#include "sharder/kube/config/rest_config.h"

namespace sharder {

struct SecretRef {
  std::string ns;
  std::string name;
  std::string uid;

  friend bool operator==(const SecretRef&, const SecretRef&) = default;
};

struct ClusterSpec {
  std::string name;  // Never empty.
  // Includes kClusterNameLabel, and leaves out the shard and drain labels of the Secret.
  Labels labels;
  RestConfig config;
  std::string source;  // For people: `Secret fleet/eu-1`, `context "eu-1" of /etc/fleet.yaml`.
  std::optional<SecretRef> secret;
  absl::Time since = absl::InfinitePast();  // When the source was created, if that is known.

  friend bool operator==(const ClusterSpec&, const ClusterSpec&) = default;
};

absl::Status CheckClusterName(absl::string_view name);

// The labels of a cluster whose source has `source_labels`.
Labels ClusterLabels(const std::string& name, Labels source_labels);

}  // namespace sharder
