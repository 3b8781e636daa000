// Membership for shards that announce themselves with a Lease that carries the ring's label.
#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "sharder/base/text.h"
#include "sharder/membership/lease_keeper.h"
#include "sharder/membership/lease_membership.h"

namespace sharder {
namespace {

class NativeMembership : public LeaseMembership {
 public:
  NativeMembership(ApiClient& client, Turns& upkeep, EventRecorder& events, RingSpec spec,
                   Callbacks callbacks)
      : LeaseMembership(client, std::move(spec), kDefaultLeaseDuration, std::move(callbacks)),
        context_{client, view_, spec_.name, callbacks_, upkeep},
        events_(events) {}

  std::vector<Problem> Problems() const override {
    std::vector<Problem> problems = LeaseMembership::Problems();
    // One cause tends to fail the writes to all Leases, so one of them is named.
    bool named = false;
    for (const auto& [key, keeper] : keepers_) {
      if (keeper->doubt_problem()) problems.push_back(*keeper->doubt_problem());
      const absl::Status& failure = keeper->write_failure();
      if (failure.ok() || std::exchange(named, true)) continue;
      problems.push_back({absl::IsPermissionDenied(failure) ? ProblemKind::kMissingPermission
                                                            : ProblemKind::kCannotFence,
                          DescribeWriteFailure(key, failure)});
    }
    return problems;
  }

  bool IsFenced(const std::string& shard) const override {
    const std::vector<LeaseKeeper*> keepers = KeepersOf(shard);
    return KnowsAllLeases() && missing_.IsGone(shard) &&
           std::all_of(keepers.begin(), keepers.end(), std::mem_fn(&LeaseKeeper::IsFenced));
  }

  bool RequestFence(const std::string& shard, const std::string& cluster) override {
    if (!KnowsAllLeases() || !missing_.ConfirmGone(shard)) {
      list_awaited_ = true;
      return false;
    }
    // Fences on twin Leases rest together, or they might take turns for ever.
    const std::vector<LeaseKeeper*> keepers = KeepersOf(shard);
    const auto rests = [&](const LeaseKeeper* keeper) { return keeper->IsResting(cluster); };
    const bool resting = std::any_of(keepers.begin(), keepers.end(), rests);
    for (LeaseKeeper* keeper : keepers) {
      if (rests(keeper) == resting) keeper->RequestFence(cluster);
    }
    return IsFenced(shard);
  }

  std::string WhyNotFenced(const std::string& shard) const override {
    for (auto entry = FirstOf(shard); entry != keepers_.end() && entry->first.first == shard;
         ++entry) {
      const absl::Status& failure = entry->second->write_failure();
      if (!failure.ok()) return DescribeWriteFailure(entry->first, failure);
    }
    if (!view_.current() || !missing_.IsGone(shard)) return LeaseMembership::WhyNotFenced(shard);
    return "no move succeeded under its last fence, so it gets time to start again before the next";
  }

  std::optional<WriteLimits> BeginMove(const FencedMove& move) override {
    std::optional<WriteLimits> tightest;
    for (LeaseKeeper* keeper : KeepersOf(move.shard)) {
      const WriteLimits limits = keeper->BeginMove(move);
      tightest = {std::min(limits.send_by, tightest.value_or(limits).send_by),
                  std::min(limits.timeout, tightest.value_or(limits).timeout)};
    }
    return tightest;
  }

  void EndMove(const FencedMove& move, const absl::Status& status, bool timed_out) override {
    for (LeaseKeeper* keeper : KeepersOf(move.shard)) keeper->EndMove(move, status, timed_out);
  }

  void NoteProgress(const std::string& shard, const std::string& cluster) override {
    for (LeaseKeeper* keeper : KeepersOf(shard)) keeper->NoteProgress(cluster);
  }

  bool MayBeRunning(const std::string& shard) const override {
    return !shard.empty() && !IsFenced(shard);
  }

 private:
  // By name and then namespace: a shard has one Lease, unless there are others like it elsewhere.
  using Keepers = std::map<std::pair<std::string, std::string>, std::unique_ptr<LeaseKeeper>>;

  static std::string DescribeWriteFailure(const Keepers::key_type& key,
                                          const absl::Status& failure) {
    return absl::StrCat("cannot write the shards' Leases, such as ",
                        Quoted(QualifiedName(key.second, key.first)),
                        ", so no shard can fail over: ", Printable(failure.message()));
  }

  // A fence can be renewed with no view, but says nothing of a new Lease in another namespace.
  bool KnowsAllLeases() const { return !outdated_ && view_.current(); }

  Keepers::const_iterator FirstOf(const std::string& shard) const {
    return keepers_.lower_bound({shard, ""});
  }

  std::vector<LeaseKeeper*> KeepersOf(const std::string& shard) const {
    std::vector<LeaseKeeper*> keepers;
    for (auto entry = FirstOf(shard); entry != keepers_.end() && entry->first.first == shard;
         ++entry) {
      keepers.push_back(entry->second.get());
    }
    return keepers;
  }

  bool TakeRenewal(const Lease& lease) override {
    const auto found = keepers_.find({lease.meta.name, lease.meta.ns});
    return found != keepers_.end() && found->second->OnRenewed();
  }

  Roster JudgeLeases() override {
    std::vector<JudgedLease> judged;
    std::vector<const LeaseView::Entry*> present;
    std::vector<ShardState> states;
    for (const auto& [key, entry] : view_.leases()) {
      const Lease& lease = entry.lease;
      const Verdict verdict = Judge(lease, view_.UnchangedFor(entry), spec_.failover_grace_period);
      judged.push_back({lease, verdict});
      if (!WhyNoShard(spec_, lease.meta).empty()) continue;
      JudgeAgainAfter(verdict);
      present.push_back(&entry);
      states.push_back(verdict.state);
    }
    Roster roster = NativeRoster(
        spec_, judged, [this](const Lease& lease, const Problem& p) { Complain(lease.meta, p); });
    complained_of_.clear();
    for (const Problem& problem : roster.problems) complained_of_.insert(problem.object);
    std::set<std::string> ready;
    for (const Shard& shard : roster.shards) {
      if (shard.state == ShardState::kReady) ready.insert(shard.name);
    }
    NotePresent(present);
    Keepers keepers;
    for (size_t i = 0; i < present.size(); ++i) {
      const Lease& lease = present[i]->lease;
      const bool superseded = ready.contains(lease.meta.name);
      // Objects on a shard that was given up before our time may be a live twin's.
      const bool turns_up =
          !keepers_.contains({lease.meta.name, lease.meta.ns}) && missing_.IsGone(lease.meta.name);
      if ((!synced() || turns_up) && !superseded && lease.spec.holder.empty() &&
          WasGivenUp(lease)) {
        missing_.Suspect(lease.meta.name);
      }
      CarryOverKeeper(lease, keepers).Update(states[i], superseded);
    }
    keepers_ = std::move(keepers);
    return roster;
  }

  LeaseKeeper& CarryOverKeeper(const Lease& lease, Keepers& keepers) {
    const Keepers::key_type key(lease.meta.name, lease.meta.ns);
    std::unique_ptr<LeaseKeeper>& keeper = keepers[key] = std::move(keepers_[key]);
    // A fence on a Lease that has been deleted since holds nobody back.
    if (keeper == nullptr || keeper->uid() != lease.meta.uid) {
      keeper = std::make_unique<LeaseKeeper>(context_, lease, /*inherited=*/!synced());
    }
    return *keeper;
  }

  void Complain(const ObjectMeta& lease, const Problem& problem) {
    if (complained_of_.contains(problem.object)) return;
    events_.Warn({LeaseResource(), lease.ns, lease.name, lease.uid}, ProblemName(problem.kind),
                 problem.message);
  }

  LeaseContext context_;
  EventRecorder& events_;
  Keepers keepers_;
  std::set<std::string> complained_of_;
};

}  // namespace

std::unique_ptr<Membership> Membership::For(ApiClient& leases, Turns& upkeep, EventRecorder& events,
                                            const RingSpec& spec, Callbacks callbacks) {
  if (spec.flux) return NewFluxMembership(leases, spec, std::move(callbacks));
  return std::make_unique<NativeMembership>(leases, upkeep, events, spec, std::move(callbacks));
}

}  // namespace sharder
