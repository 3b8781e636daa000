// All that runs only while this replica leads: the rings, and the clusters that they work in.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "sharder/control/leader_context.h"
#include "sharder/control/ring_runner.h"
#include "sharder/kube/reflector.h"

namespace sharder {

// Destroying it cancels every request, and forgets nothing that the cluster cannot tell the next.
class Leader {
 public:
  // `may_write` is asked right before each write is sent.
  Leader(Env& env, const SharderOptions& options, std::function<bool()> may_write,
         std::function<void(const WriteEvent&)> on_write);

  // Whether the control cluster has answered, if only to say that it has no ControllerRings.
  bool reached() const;
  void AddTo(Report& report) const;
  const RingRunner* Find(absl::string_view ring) const;

 private:
  struct RetiringPolicy {
    std::shared_ptr<Cluster> cluster;
    std::unique_ptr<PolicyKeeper> keeper;
  };

  std::shared_ptr<ApiClient> Connect(const RestConfig& config) const;
  void WatchRings();
  void NoteRings();
  void WatchWebhooks();
  void Track(Cluster& cluster);
  void OnClusterUpdated(const ClusterSpec& spec);
  void OnClusterRemoved(const std::string& name);
  void OnFleetChanged();
  void RefreshRings();
  void RetirePolicy(std::shared_ptr<Cluster> cluster, std::unique_ptr<PolicyKeeper> keeper);
  std::optional<Problem> RingsProblem() const;

  Env& env_;
  std::function<bool()> may_write_;
  const std::shared_ptr<ApiClient> control_;
  const std::shared_ptr<ApiClient> leases_;
  const std::unique_ptr<EventRecorder> events_;
  ClusterIdentities identities_;
  StrayLeases stray_leases_;
  LeaderContext context_;

  std::list<RetiringPolicy> retiring_;
  std::map<std::string, std::unique_ptr<RingRunner>> rings_;
  std::unique_ptr<Reflector> ring_watch_;
  std::unique_ptr<Reflector> webhook_watch_;
  std::unique_ptr<ClusterProvider> fleet_;
  Alarm fleet_changed_;
};

}  // namespace sharder
