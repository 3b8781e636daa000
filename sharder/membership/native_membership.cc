// Membership for shards that announce themselves with a Lease that carries the ring's label.
#include <algorithm>
#include <map>
#include <utility>

#include "sharder/base/text.h"
#include "sharder/membership/lease_keeper.h"
#include "sharder/membership/lease_membership.h"
#include "sharder/protocol/labels.h"

namespace sharder {
namespace {

class NativeMembership : public LeaseMembership {
 public:
  NativeMembership(ApiClient& client, EventRecorder& events, RingSpec spec, Callbacks callbacks)
      : LeaseMembership(client, std::move(spec), kDefaultLeaseDuration, std::move(callbacks)),
        client_(client),
        events_(events) {}

  std::vector<Problem> Problems() const override {
    std::vector<Problem> problems = LeaseMembership::Problems();
    for (const auto& [shard, keepers] : keepers_) {
      for (const auto& [ns, keeper] : keepers) {
        if (keeper->refusal().ok()) continue;
        problems.push_back({ProblemKind::kMissingPermission,
                            absl::StrCat("cannot write the shards' Leases, so no shard can fail ",
                                         "over: ", Printable(keeper->refusal().message()))});
        return problems;
      }
    }
    return problems;
  }

  std::string HowToStartShard() const override {
    return absl::StrCat("start one that holds a Lease with the label ", kRingLabel, "=",
                        spec_.name);
  }

  bool IsFenced(const std::string& shard) const override {
    const auto found = keepers_.find(shard);
    if (found == keepers_.end()) return !outdated_ && missing_.IsGone(shard);
    return std::all_of(found->second.begin(), found->second.end(),
                       [](const auto& entry) { return entry.second->IsFenced(); });
  }

  bool RequestFence(const std::string& shard, const std::string& cluster) override {
    const auto found = keepers_.find(shard);
    if (found == keepers_.end()) {
      list_awaited_ = true;
      return !outdated_ && missing_.ConfirmGone(shard);
    }
    for (auto& [ns, keeper] : found->second) keeper->RequestFence(cluster);
    return IsFenced(shard);
  }

  void NoteProgress(const std::string& shard, const std::string& cluster) override {
    const auto found = keepers_.find(shard);
    if (found == keepers_.end()) return;
    for (auto& [ns, keeper] : found->second) keeper->NoteProgress(cluster);
  }

  bool MayBeRunning(const std::string& shard) const override {
    return !shard.empty() && !IsFenced(shard);
  }

 private:
  // By shard and namespace: a name has one Lease, unless there are others like it elsewhere.
  using Keepers = std::map<std::string, std::map<std::string, std::unique_ptr<LeaseKeeper>>>;
  using Complaints = std::map<LeaseView::Key, Problem>;

  Roster JudgeLeases() override {
    std::map<std::string, Shard> shards;
    Keepers keepers;
    Complaints complaints;
    for (const auto& [key, entry] : view_.leases()) {
      const Lease& lease = entry.lease;
      if (const absl::string_view why = WhyNoShard(spec_, lease.meta); !why.empty()) {
        Complain(lease.meta, absl::StrCat("is left out: ", why), complaints);
        continue;
      }
      const Verdict verdict = Judge(lease, view_.UnchangedFor(entry), spec_.failover_grace_period);
      JudgeAgainAfter(verdict);
      missing_.NotePresent(lease);
      CarryOverKeeper(lease.meta, keepers).Update(verdict.state);
      if (!lease.weight) {
        Complain(lease.meta,
                 absl::StrCat("has weight 1, because the annotation ", kWeightAnnotation,
                              " must be a whole number from 1 to ", kMaxShardWeight),
                 complaints);
      }
      const Shard shard = MakeShard(lease.meta.name, lease, verdict);
      const auto [known, first] = shards.try_emplace(shard.name, shard);
      if (first) continue;
      if (IsAvailable(shard.state) && IsAvailable(known->second.state)) {
        Complain(lease.meta,
                 absl::StrCat("names the same shard as the one in namespace ",
                              Quoted(known->second.lease_namespace),
                              ", so two processes may reconcile its objects; rename one"),
                 complaints);
      }
      if (shard.state < known->second.state) known->second = shard;
    }
    keepers_ = std::move(keepers);
    complaints_ = std::move(complaints);

    Roster roster;
    for (auto& [name, shard] : shards) roster.shards.push_back(std::move(shard));
    for (const auto& [key, problem] : complaints_) roster.problems.push_back(problem);
    return roster;
  }

  LeaseKeeper& CarryOverKeeper(const ObjectMeta& lease, Keepers& keepers) {
    std::unique_ptr<LeaseKeeper>& keeper = keepers[lease.name][lease.ns];
    keeper = std::move(keepers_[lease.name][lease.ns]);
    // A fence on a Lease that has been deleted since holds nobody back.
    if (keeper == nullptr || keeper->uid() != lease.uid) {
      keeper = std::make_unique<LeaseKeeper>(client_, view_, lease, spec_.name, callbacks_);
    }
    return *keeper;
  }

  void Complain(const ObjectMeta& lease, absl::string_view complaint, Complaints& complaints) {
    const LeaseView::Key key(lease.ns, lease.name);
    const std::string name = QualifiedName(lease.ns, lease.name);
    const Problem& problem =
        complaints[key] = {.kind = ProblemKind::kInvalidLease,
                           .message = absl::StrCat("Lease ", Quoted(name), " ", complaint),
                           .resource = LeaseResource().name().ToString(),
                           .object = name};
    if (complaints_.contains(key)) return;
    events_.Warn({LeaseResource(), lease.ns, lease.name, lease.uid}, ProblemName(problem.kind),
                 problem.message);
  }

  ApiClient& client_;
  EventRecorder& events_;
  Keepers keepers_;
  Complaints complaints_;
};

}  // namespace

std::unique_ptr<Membership> Membership::For(ApiClient& leases, EventRecorder& events,
                                            const RingSpec& spec, Callbacks callbacks) {
  if (spec.flux) return NewFluxMembership(leases, spec, std::move(callbacks));
  return std::make_unique<NativeMembership>(leases, events, spec, std::move(callbacks));
}

}  // namespace sharder
