// What all rings share for as long as this replica leads.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "sharder/admission/policy_keeper.h"
#include "sharder/control/cluster.h"
#include "sharder/control/options.h"
#include "sharder/control/stray_leases.h"
#include "sharder/fleet/cluster_identities.h"
#include "sharder/kube/event_recorder.h"
#include "sharder/membership/turns.h"
#include "sharder/status/report.h"

namespace sharder {

struct LeaderContext {
  Env& env;
  const SharderOptions& options;
  ApiClient& leases;  // Connections of their own, so that a fence never waits for objects.
  EventRecorder& events;
  ClusterIdentities& identities;  // Of `control` and of all that are `provided`.
  const StrayLeases& stray_leases;

  std::shared_ptr<Cluster> control;
  std::map<std::string, std::shared_ptr<Cluster>> provided;
  bool fleet_synced = true;
  std::set<std::string> webhook_configurations;  // Those with the original's prefix.

  // Removes a policy on behalf of a ring that cannot wait for it.
  std::function<void(std::shared_ptr<Cluster>, std::unique_ptr<PolicyKeeper>)> retire_policy;
  std::function<void(const WriteEvent&)> on_write;

  Turns lease_upkeep{env, 8};
};

}  // namespace sharder
