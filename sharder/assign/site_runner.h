// Runs one ring in one cluster: starts and stops the parts that work there, and connects them.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sharder/assign/find/child_search.h"
#include "sharder/assign/find/finder.h"
#include "sharder/assign/find/probe.h"
#include "sharder/assign/find/selection_watch.h"
#include "sharder/assign/find/sweeper.h"
#include "sharder/assign/write/assigner.h"
#include "sharder/kube/reflector.h"

namespace sharder {

class SiteRunner : private SiteListener {
 public:
  // What the sites of one ring share. It outlives them.
  struct Shared {
    Membership& membership;
    DrainBudget& budget;
    absl::Duration sync_period;
    absl::Duration stagger;           // See Finder.
    std::function<void()> on_status;  // Must only set an alarm.
    std::function<void(const WriteEvent&)> on_write;
  };

  struct Options {
    ApiClient& client;  // These two must outlive the runner.
    Throttle& throttle;
    SiteRules rules;
    // After each change of the ring or of discovery, once every main resource has been looked up.
    std::function<void(const Site&)> on_discovered = [](const Site&) {};
    // There is a NarrowerSite. Must only set an alarm.
    std::function<void()> on_too_wide = [] {};
    // holders() or ChildrenFollowKeys() may have changed. Must only set an alarm.
    std::function<void()> on_swept = [] {};
  };

  SiteRunner(Shared& shared, Site site, Options options);

  // Whether a ring can go from one spec to the other without new runners.
  static bool CanSwitch(const RingSpec& from, const RingSpec& to);
  void SetView(std::shared_ptr<const RingView> view);

  // A fence or the move budget has changed.
  void Reconsider();
  void SweepSoon() { sweeper_.Hurry(); }
  // Looks at every object again.
  void Rescan();
  // Starts or stops counting what the ring's selectors leave out.
  void WatchSelection(bool wanted);

  const std::shared_ptr<const Site>& site() const { return context_.current; }
  const std::optional<std::set<std::string>>& holders() const { return sweeper_.holders(); }
  // Whether every owner is known to be where its key falls, so that its children belong there too.
  bool ChildrenFollowKeys() const { return children_follow_keys_; }

  // Whether the last sweep has found no owner, and none has turned up since.
  bool looks_empty() const { return looks_empty_; }

  // These are in site_report.cc.
  // The site to run in place of this one, if a Role in each namespace may allow what is forbidden.
  std::optional<Site> NarrowerSite() const;
  // Whether it is known which resources the cluster serves, and which namespaces are selected.
  bool KnowsWhatToList() const;
  // Whether the first attempts have ended, so that having no problems means something.
  bool assessed() const;
  // `user` is whom to grant a missing permission.
  std::vector<Problem> Problems(const std::string& user) const;
  RingClusterReport MakeReport() const;
  void AddHints(std::vector<Problem>& hints) const;
  // False unless all main resources are being counted, after WatchSelection.
  bool AddSelection(Selection& selection) const;
  // `uncounted` gets the resources that have yet to be counted.
  void AddCounts(std::map<GroupResource, ShardCounts>& counts,
                 std::set<GroupResource>& uncounted) const;

 private:
  struct Resource {
    std::unique_ptr<Probe> probe;
    std::unique_ptr<Finder> finder;        // While the resource can be worked on.
    std::unique_ptr<ChildSearch> search;   // The same, for a controlled resource.
    std::unique_ptr<Reflector> handovers;  // The same, where the policy ends drains.
    std::unique_ptr<SelectionWatch> selection;
    bool lacked_verbs = false;
  };

  std::shared_ptr<const std::set<std::string>> WatchNamespaces(const Selector& selector);
  void Sync();
  void RestartSweep(absl::Duration quiet);
  void SetLooksEmpty(bool empty);
  bool NeedsSweep(const RingView& before);
  std::vector<Finder*> finders() const;

  void OnRoom() override { resume_.RingSoon(); }
  void OnDropped() override;
  void OnStraysWanted(size_t resource) override;
  void OnChildrenWanted(const ObjectId& owner, const std::string& shard) override;
  void OnOrphansWanted() override;
  void OnRefused(size_t resource) override { resources_[resource].probe->Recheck(); }
  void OnMisplaced() override { sweeper_.NoteMisplaced(); }
  void OnShardAwaited() override { shard_awaited_ = true; }
  void OnDrainsChanged() override;
  void OnHomesChanged() override;
  void OnPinsDropped() override { sweeper_.Hurry(); }
  void OnListRecovered() override;
  void OnSwept() override;
  void OnSelected() override { SetLooksEmpty(false); }
  void OnMoved(size_t resource, const std::string& from, const ObjectMeta& before,
               const ObjectMeta& after) override;
  void OnProblemsChanged() override { shared_.on_status(); }
  void OnWrite(const WriteEvent& event) override { shared_.on_write(event); }

  Shared& shared_;
  const std::function<void(const Site&)> on_discovered_;
  const std::function<void()> on_too_wide_;
  const std::function<void()> on_swept_;
  SiteContext context_;
  Assigner assigner_;
  Sweeper sweeper_;
  std::vector<Resource> resources_;        // As in the Site.
  std::unique_ptr<Reflector> namespaces_;  // Only if their names do not decide.
  bool shard_awaited_ = false;             // Since a shard last came back.
  bool children_follow_keys_ = false;
  bool looks_empty_ = false;
  Alarm resume_;
};

}  // namespace sharder
