#include "sharder/control/source_site.h"

#include <set>
#include <utility>

#include "sharder/protocol/decide.h"

namespace sharder {

void SourceSite::Sync(std::shared_ptr<const RingView> view, const ApiResource& resource,
                      const std::vector<const ClusterSite*>& sites) {
  view_ = std::move(view);
  resource_ = resource;
  std::map<std::string, Provided> provided;
  for (const ClusterSite* site : sites) {
    const ClusterSpec& cluster = site->cluster()->spec;
    if (!cluster.object || cluster.object->resource.name() != resource.name()) continue;
    provided[cluster.object->uid] = {cluster.name, &site->runner()};
  }
  const bool changed = provided != provided_;
  provided_ = std::move(provided);

  const RingSpec& ring = view_->spec();
  auto own_view =
      std::make_shared<const RingView>(RingSpec{.name = ring.name,
                                                .resources = {{resource_.name()}},
                                                .partition_by = ring.partition_by,
                                                .algorithm = ring.algorithm,
                                                .failover_grace_period = ring.failover_grace_period,
                                                .paused = ring.paused},
                                       view_->shards(), view_.get());
  if (runner_ == nullptr) {
    const auto decide = [this](const Site& site, size_t /*resource*/, const ObjectMeta& source) {
      return Decide(site.ring(), source);
    };
    Site site = Site::Of(std::move(own_view), control_.name());
    site.resources.front().ns = ns_;
    runner_ = std::make_unique<SiteRunner>(
        shared_, std::move(site),
        SiteRunner::Options{.client = *control_.client,
                            .throttle = control_.throttle,
                            .rules = {.follows_pins = false, .decide_main = decide}});
    return;
  }
  runner_->SetView(std::move(own_view));
  if (changed) runner_->Rescan();
}

// Most sweeps find nothing new, and in a fleet there is one every moment.
void SourceSite::OnClusterSwept() {
  decltype(holders_) holders;
  for (const auto& [uid, cluster] : provided_) holders[uid] = cluster.runner->holders();
  if (!std::exchange(put_off_, false) && holders == holders_) return;
  holders_ = std::move(holders);
  runner_->SweepSoon();
}

std::vector<Problem> SourceSite::Problems() const {
  std::vector<Problem> problems = runner_->Problems(control_.user());
  // The control cluster need not be one of the ring's.
  for (Problem& problem : problems) problem.cluster.reset();
  return problems;
}

SearchArea SourceSite::Area() const {
  // The objects are there, whether or not our own discovery has answered yet.
  Site site = *runner_->site();
  site.resources.front().served = true;
  site.resources.front().api = resource_;
  std::set<std::string> uids;
  for (const auto& [uid, cluster] : provided_) uids.insert(uid);
  return {{std::make_shared<Site>(std::move(site)), control_.client}, std::move(uids)};
}

// A shard that has let go of a cluster's source cannot acknowledge a drain there. So the source is
// with whichever live shard still has objects to hand over, and goes home last.
Decision SourceSite::Decide(const RingView& ring, const ObjectMeta& source) {
  const auto found = provided_.find(source.uid);
  if (found == provided_.end()) return {.reason = Reason::kNotSelected};
  const SiteRunner& cluster = *found->second.runner;
  const std::string key = MainKey(ring, found->second.name, resource_, source.ns, source.name);
  Decision decision = DecideMain(ring, source, key, /*pin=*/"");

  const bool draining = IsDraining(ring, source);
  const bool on_live_shard = ring.IsAvailable(decision.from);
  const auto instead = [&](Action action, Reason reason, const std::string& to) {
    return Decision{action, reason, decision.from, to};
  };
  const auto& holders = cluster.holders();
  if (!holders || cluster.site()->view != view_) {
    put_off_ = true;
    const bool too_early =
        decision.action == Action::kDrain || decision.action == Action::kWithdraw;
    return too_early ? instead(Action::kLeave, Reason::kInPlace, decision.from) : decision;
  }
  if (holders->empty() || decision.to.empty()) return decision;
  if (!on_live_shard) {
    decision.to = *holders->begin();
    return decision;
  }
  if (holders->contains(decision.from)) {
    return draining ? instead(Action::kWithdraw, Reason::kDrainNotNeeded, decision.from)
                    : instead(Action::kLeave, Reason::kInPlace, decision.from);
  }
  return draining ? instead(Action::kWait, Reason::kDraining, *holders->begin())
                  : instead(Action::kDrain, Reason::kRebalance, *holders->begin());
}

}  // namespace sharder
