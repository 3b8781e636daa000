// Where workload clusters come from.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "sharder/fleet/access/allowed_servers.h"
#include "sharder/fleet/cluster_spec.h"
#include "sharder/kube/api_client.h"
#include "sharder/kube/event_recorder.h"

namespace sharder {

// Events expire after an hour, so one about a fault that lasts is sent again.
inline constexpr absl::Duration kEventReminderPeriod = absl::Minutes(30);

// Told of clusters as they come, change and go. Never called before the provider's constructor has
// returned, or from its destructor.
struct ClusterListener {
  std::function<void(const ClusterSpec&)> on_update;  // Only when it is new or differs.
  std::function<void(const std::string& name)> on_remove;
};

class ClusterProvider {
 public:
  virtual ~ClusterProvider() = default;

  // Whether it has looked at all of its sources once, with success or not.
  virtual bool synced() const = 0;
  // What is wrong with its sources now, one sentence each.
  virtual std::vector<std::string> problems() const = 0;
};

struct FleetConfig {
  std::string kubeconfig_path;                              // --workload-kubeconfig
  std::string secrets_namespace;                            // --workload-secrets
  bool cluster_api = false;                                 // --workload-secrets-cluster-api
  std::string profiles_namespace;                           // --workload-cluster-profiles
  std::string provider_file;                                // --clusterprofile-provider-file
  AllowedServers allowed_servers;                           // --workload-allowed-servers
  std::map<std::string, std::string> proxy_variables;       // For the kubeconfig alone.
  absl::Duration relist_period = absl::InfiniteDuration();  // Of Secrets and ClusterProfiles.

  bool has_objects() const { return !secrets_namespace.empty() || !profiles_namespace.empty(); }
  bool enabled() const { return !kubeconfig_path.empty() || has_objects(); }
};

// All configured providers as one, with distinct names: of two sources for one name, the first
// keeps it. `control` and `events` must outlive the result.
std::unique_ptr<ClusterProvider> NewFleet(const FleetConfig& config, ApiClient& control,
                                          EventRecorder& events, ClusterListener listener);

}  // namespace sharder
