// A ControllerRing's spec, checked and with its defaults filled in.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "sharder/api/object.h"
#include "sharder/api/selector.h"
#include "sharder/base/json.h"
#include "sharder/placement/key.h"
#include "sharder/placement/placement.h"

namespace sharder {

// A second sharder may see a ring differently for a while, and the two must not race. So a Lease's
// state label or a ring's status that someone has overwritten is put back only this often.
inline constexpr absl::Duration kRepairInterval = absl::Seconds(10);

enum class Role { kMain, kControlled };

struct RingResourceSpec {
  GroupResource name;
  Role role = Role::kMain;
  bool listed_both_ways = false;  // A main resource that is among the controlled ones too.

  friend bool operator==(const RingResourceSpec&, const RingResourceSpec&) = default;
};

struct ClusterSelector {
  Selector provided;
  bool include_control_cluster = false;

  friend bool operator==(const ClusterSelector&, const ClusterSelector&) = default;
};

struct FluxSpec {
  std::string controller;
  std::string ns;
  std::vector<std::string> shards;
  bool rebalance = false;

  friend bool operator==(const FluxSpec&, const FluxSpec&) = default;
};

struct RingSpec {
  std::string name;
  // Each resource once, the main ones first. One that is listed both ways is a main resource.
  std::vector<RingResourceSpec> resources;
  Selector namespace_selector;
  Selector object_selector;
  std::optional<ClusterSelector> cluster_selector;
  PartitionBy partition_by = PartitionBy::kObject;
  Algorithm algorithm = Algorithm::kRing;
  bool admission_policy = false;
  absl::Duration failover_grace_period;
  absl::Duration missing_lease_timeout;  // Counts only where it is longer than the default.
  std::optional<int> max_concurrent_drains;
  bool paused = false;
  std::optional<FluxSpec> flux;
  std::vector<std::string> lease_namespaces;  // Empty for all.
  std::optional<absl::Duration> children_lead_time;
  bool sets_namespace_selector = false;  // Or else it has the default.

  // Whether all that an owner controls is looked for, and moved, before the owner is.
  bool moves_whole_families() const {
    return partition_by == PartitionBy::kRootOwner || children_lead_time.has_value();
  }
  // Whether the admission policy takes an acknowledged object to the shard that its drain names.
  bool hands_over_directly() const { return admission_policy && !flux && !moves_whole_families(); }

  friend bool operator==(const RingSpec&, const RingSpec&) = default;
};

const ApiResource& RingResource();

// As a ring's spec spells them. The error of ParseAlgorithm lists the names that exist.
absl::string_view PartitionName(PartitionBy partition_by);
absl::string_view AlgorithmName(Algorithm algorithm);
absl::StatusOr<Algorithm> ParseAlgorithm(absl::string_view name);

// Reads a whole ControllerRing. An error names the field and the fix.
absl::StatusOr<RingSpec> ParseRing(JsonView ring, const Selector& default_namespace_selector);

// Leaves out kube-system and the sharder's own namespace.
Selector DefaultNamespaceSelector(absl::string_view own_namespace);

}  // namespace sharder
