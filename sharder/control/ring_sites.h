// Keeps one ClusterSite going in each cluster that a ring selects.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sharder/control/cluster_site.h"
#include "sharder/control/leader_context.h"
#include "sharder/control/source_site.h"
#include "sharder/control/twin_filter.h"

namespace sharder {

class RingSites {
 public:
  // `on_status` must only set an alarm.
  RingSites(LeaderContext& context, std::string ring_uid, Membership& membership,
            std::function<void()> on_status);

  // After a change of the ring, its shards or the fleet.
  void Sync(std::shared_ptr<const RingView> view);
  // Whether some clusters have yet to be told of the last change.
  bool catching_up() const { return next_batch_.pending() || twins_.waiting(); }
  void Reconsider() { reconsider_.RingSoon(); }
  // Looks at every object again.
  void Rescan();
  // Counts what the ring's selectors leave out, if it seems to have no object in any cluster.
  void WatchSelectionIfEmpty();
  // For a ring that is going away.
  void RetirePolicies();

  // In the order of their clusters' names.
  std::vector<const ClusterSite*> clusters() const;
  // Empty unless the ring labels its clusters' Secrets or ClusterProfiles.
  const std::map<GroupResource, SourceSite>& sources() const { return sources_; }
  const TwinFilter& twins() const { return twins_; }
  void AddHints(std::vector<Problem>& hints) const;
  // See RingReport::objects.
  std::map<GroupResource, ShardCounts> CountObjects() const;

 private:
  using Clusters = TwinFilter::Clusters;

  Clusters Selected() const;
  void UpdateBatch(const Clusters& selected);
  void RetirePolicy(ClusterSite& site);
  void SyncSources();

  LeaderContext& context_;
  const std::string ring_uid_;
  TwinFilter twins_{context_};
  std::shared_ptr<const RingView> view_;
  Alarm reconsider_;
  Alarm sweep_sources_;
  Alarm next_batch_;
  DrainBudget budget_;
  SiteRunner::Shared shared_;
  std::map<std::string, ClusterSite> sites_;
  size_t selected_ = 0;       // Clusters, which get their sites batch by batch.
  std::string last_updated_;  // The next batch starts after this cluster.
  std::map<GroupResource, SourceSite> sources_;
};

}  // namespace sharder
