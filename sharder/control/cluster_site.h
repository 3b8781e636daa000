// A ring's work in one of the clusters that it selects: its objects, and its admission policy.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sharder/admission/policy_keeper.h"
#include "sharder/assign/site_runner.h"
#include "sharder/base/alarm.h"
#include "sharder/control/cluster.h"

namespace sharder {

class ClusterSite {
 public:
  // `on_swept` is as in SiteRunner::Options.
  ClusterSite(SiteRunner::Shared& shared, std::shared_ptr<Cluster> cluster,
              std::shared_ptr<const RingView> view, std::string ring_uid, bool counts_objects,
              std::function<void()> on_swept);

  // Null unless there may be an admission policy to remove.
  std::unique_ptr<PolicyKeeper> TakePolicy();

  const std::shared_ptr<Cluster>& cluster() const { return cluster_; }
  SiteRunner& runner() { return *runner_; }
  const SiteRunner& runner() const { return *runner_; }
  bool policy_active() const { return policy_ != nullptr && policy_->active(); }
  std::vector<Problem> Problems() const;

 private:
  void Run(Site site);
  void UpdatePolicy();

  SiteRunner::Shared& shared_;
  const std::shared_ptr<Cluster> cluster_;
  const std::string ring_uid_;
  const std::function<void()> on_swept_;
  const bool counts_objects_;
  // These two are from when the main resources are known.
  std::optional<Site> discovered_;
  std::unique_ptr<PolicyKeeper> policy_;
  Alarm update_policy_;  // So that the runner is asked once it has taken in the whole change.
  Alarm narrow_;
  std::optional<SiteRunner> runner_;  // Never empty, and replaced in place: others point to it.
};

}  // namespace sharder
