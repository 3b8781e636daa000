// What a Sharder is told at its start.
#pragma once

#include <optional>
#include <string>

#include "absl/time/time.h"
#include "sharder/api/selector.h"
#include "sharder/fleet/provider.h"
#include "sharder/kube/config/rest_config.h"
#include "sharder/kube/election.h"
#include "sharder/protocol/ring.h"

namespace sharder {

struct SharderOptions {
  // With its default: all provided clusters in a fleet, and else the control cluster.
  ClusterSelector ClusterSelectorOf(const RingSpec& ring) const {
    return ring.cluster_selector.value_or(
        ClusterSelector{.include_control_cluster = !fleet.enabled()});
  }

  RestConfig control_cluster;
  std::string identity;                    // Of this replica: <hostname>_<random>.
  std::optional<ElectionConfig> election;  // Empty to lead without one.
  FleetConfig fleet;

  std::string own_namespace = "sharding-system";
  std::string own_account = "sharder";
  Selector default_namespace_selector = DefaultNamespaceSelector("sharding-system");
  absl::Duration sync_period = absl::Minutes(5);
  bool count_objects = true;   // For each shard, which takes a watch of all that are labelled.
  int concurrent_moves = 100;  // For each cluster.
  // Limits requests for single objects in each cluster. Zero for no limit.
  double qps = 0;
  int burst = 0;
};

}  // namespace sharder
