#include "test/sim/seeded/wait_monitor.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/algorithm/container.h"
#include "sharder/protocol/ring.h"

namespace sharder::sim {
namespace {

constexpr absl::Duration kLookEvery = absl::Seconds(4);
constexpr absl::Duration kReportWithin = absl::Minutes(1);
constexpr absl::Duration kAssignWithin = absl::Seconds(10);
// The backoffs that a failure has caused are over after this long.
constexpr absl::Duration kTimeToRecover = absl::Minutes(2);

bool HasFalseCondition(const StoredObject& ring) {
  return absl::c_any_of(ring.whole()["status"]["conditions"].elements(),
                        [](JsonView condition) { return condition["status"].view() == "False"; });
}

}  // namespace

WaitMonitor::WaitMonitor(Testbed& bed, const Hindrances& hindrances, std::vector<Replica*> replicas)
    : bed_(bed),
      world_(bed.world),
      hindrances_(hindrances),
      replicas_(std::move(replicas)),
      subscription_(
          bed.control.store().Observe([this](const Commit& commit) { OnCommit(commit); })),
      timer_(world_.Every(kLookEvery, [this] { Look(); })) {}

void WaitMonitor::OnCommit(const Commit& commit) {
  if (commit.resource->kind == "ControllerRing") {
    last_reported_ = HasFalseCondition(commit.object()) ? absl::InfiniteDuration()
                                                        : std::min(last_reported_, world_.now());
  } else if (IsShardLease(commit) && SpecChanged(commit)) {
    const bool was_held = commit.before && IsHeld(*commit.before);
    const bool is_held = commit.after && IsHeld(*commit.after);
    if (was_held || is_held) {
      last_held_[commit.object().meta().name] = world_.now();
      last_held_in_[commit.object().meta().name] = commit.object().meta().ns;
    }
    if (was_held != is_held) holders_changed_at_ = world_.now();
  }
}

void WaitMonitor::Look() {
  const absl::Duration now = world_.now();
  const Census& census = bed_.referee.census();
  const std::vector<ObjectPtr> leases = bed_.control.store().List(LeaseResource());
  std::map<std::string, bool, std::less<>> is_live;
  for (const auto& [shard, time] : last_held_) is_live[shard] = DeadSince(shard, leases, {}) > now;
  const std::vector<Census::Owner> waiting =
      census.Selected(Testbed::kRing, [&](const StoredObject& owner) {
        const auto shard = is_live.find(owner.label(bed_.keys.shard));
        return (shard == is_live.end() || !shard->second) &&
               census.RelabelledAt(owner) < now - kAssignWithin;
      });
  if (waiting.empty()) return leading_since_.clear();

  const Ability ability = FindAbility();
  const bool any_live = absl::c_any_of(is_live, [](const auto& shard) { return shard.second; });
  for (const auto& [store, owner] : waiting) {
    const std::string shard(owner->label(bed_.keys.shard));
    const absl::Duration since =
        std::max(census.RelabelledAt(*owner), census.selection_changed_at());
    if (shard.empty() && any_live && !WaitsForFamily(*store, *owner) &&
        now > std::max({since, holders_changed_at_, ability.to_assign}) + kAssignWithin) {
      return bed_.referee.Report(
          Check::kHeldUp, absl::StrCat(Describe(*owner), " in ", store->name(), " gets no shard"));
    }
    if (now > std::max({since, last_reported_, ability.to_report,
                        DeadSince(shard, leases, ability.to_report)}) +
                  kReportWithin) {
      return bed_.referee.Report(Check::kUnreported,
                                 absl::StrCat(Describe(*owner), " in ", store->name(), " is on \"",
                                              shard, "\", and the ring's conditions are all true"));
    }
  }
}

// Such a wait is the ring's own wish. It must still be reported.
bool WaitMonitor::WaitsForFamily(const Store& store, const StoredObject& object) const {
  const RingSpec ring =
      ParseRing(bed_.control.store().Get(RingResource(), "", Testbed::kRing)->whole(), {}).value();
  if (!ring.moves_whole_families()) return false;
  return object.meta().controller ||
         absl::c_any_of(store.List(WidgetResource()), [&](const ObjectPtr& other) {
           return FindOwner(store, *other).get() == &object;
         });
}

WaitMonitor::Ability WaitMonitor::FindAbility() {
  using Activity = Hindrances::Activity;
  Ability ability;
  for (Replica* replica : replicas_) {
    const std::string& name = replica->name();
    if (replica->active_since() > world_.now() ||
        (bed_.options.election && !replica->daemon().MakeReport().leading)) {
      leading_since_.erase(name);
      continue;
    }
    absl::Duration since = replica->active_since();
    if (bed_.options.election) {
      since = std::max(since, leading_since_.try_emplace(name, world_.now()).first->second);
    }
    ability.to_report = std::min(
        ability.to_report, std::max(since, hindrances_.LastHindered(name, Activity::kReporting)));
    ability.to_assign = std::min(
        ability.to_assign,
        std::max(since, hindrances_.LastHindered(name, Activity::kAssigning) + kTimeToRecover));
  }
  return ability;
}

absl::Duration WaitMonitor::DeadSince(const std::string& shard,
                                      const std::vector<ObjectPtr>& leases,
                                      absl::Duration watched_since) const {
  const auto found = last_held_.find(shard);
  if (found == last_held_.end()) return absl::ZeroDuration();
  const ObjectPtr ring = bed_.control.store().Get(RingResource(), "", Testbed::kRing);
  absl::Duration grace_period;
  if (!absl::ParseDuration(ring->whole()["spec"]["failoverGracePeriod"].view(), &grace_period)) {
    grace_period = absl::ZeroDuration();
  }
  absl::Duration dead_since = found->second;
  const absl::Duration timed_from = std::max(found->second, watched_since);
  for (const ObjectPtr& lease : leases) {
    if (lease->meta().name != shard) continue;
    if (IsHeld(*lease)) return timed_from + 2 * DurationOf(*lease) + grace_period;
    // A shard that has stopped keeps its objects for that long, because the ring says so.
    if (grace_period > absl::ZeroDuration() && lease->meta().ns == last_held_in_.at(shard)) {
      dead_since = timed_from + grace_period;
    }
  }
  return dead_since;
}

}  // namespace sharder::sim
