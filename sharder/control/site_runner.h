// Runs one ring in one cluster: starts and stops the parts that work there, and sums them up.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sharder/admission/policy_keeper.h"
#include "sharder/control/assigner.h"
#include "sharder/control/finder.h"
#include "sharder/control/probe.h"
#include "sharder/control/sweeper.h"
#include "sharder/kube/reflector.h"

namespace sharder {

class SiteRunner {
 public:
  // What the sites of one ring share. It outlives them.
  struct Shared {
    const SharderOptions& options;
    const std::string ring_uid;
    Membership& membership;
    DrainBudget& budget;
    // These two must only set an alarm.
    std::function<void()> on_status;
    std::function<void()> on_holders;  // holders() may have changed.
    std::function<void(const WriteEvent&)> on_write;
    absl::Duration stagger;  // See Site.
  };

  // `cluster` must outlive the runner.
  SiteRunner(Shared& shared, Cluster& cluster, std::shared_ptr<const RingView> view,
             std::optional<SiteDelegate> delegate = std::nullopt);

  // Whether a ring can go from one spec to the other without new runners.
  static bool CanSwitch(const RingSpec& from, const RingSpec& to);
  void SetView(std::shared_ptr<const RingView> view);

  void Reconsider() { assigner_.Reconsider(); }
  void SweepSoon() { sweeper_.Hurry(); }
  // Looks at every object again.
  void Rescan();

  // Null unless there may be an admission policy to remove.
  std::unique_ptr<PolicyKeeper> TakePolicy();

  const Site& site() const { return site_; }
  const std::optional<std::set<std::string>>& holders() const { return sweeper_.holders(); }
  // Whether the first attempts have ended, so that having no problems means something.
  bool assessed() const;
  bool policy_active() const { return policy_ != nullptr && policy_->active(); }
  std::vector<Problem> Problems() const;
  RingClusterReport MakeReport() const;

 private:
  struct Resource {
    std::unique_ptr<Probe> probe;
    std::unique_ptr<Finder> finder;
    bool lacked_verbs = false;
  };

  void WatchNamespaces();
  void Sync();
  void StartFinder(size_t index);
  void Resume();
  void ListChildren(const std::string& ns);
  void UpdatePolicy();
  void RestartSweep(absl::Duration quiet);
  std::optional<Problem> ProblemWith(size_t index) const;

  Shared& shared_;
  Site site_;
  Drains drains_;
  Followers followers_;
  Assigner assigner_;
  Sweeper sweeper_;
  std::vector<Resource> resources_;
  std::unique_ptr<Reflector> namespaces_;  // Only if their names do not decide.
  std::unique_ptr<PolicyKeeper> policy_;
  Alarm resume_;
  Alarm list_children_;
};

}  // namespace sharder
