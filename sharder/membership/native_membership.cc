// Membership for shards that announce themselves with a Lease that carries the ring's label.
#include <algorithm>
#include <map>
#include <utility>

#include "sharder/api/names.h"
#include "sharder/base/text.h"
#include "sharder/membership/absences.h"
#include "sharder/membership/fencer.h"
#include "sharder/membership/membership.h"
#include "sharder/protocol/fence.h"
#include "sharder/protocol/labels.h"

namespace sharder {
namespace {

// Why a Lease cannot be a shard of the ring; empty if it can.
absl::string_view WhyNoShard(const RingSpec& ring, const Lease& lease) {
  const std::vector<std::string>& allowed = ring.lease_namespaces;
  if (!allowed.empty() && !std::binary_search(allowed.begin(), allowed.end(), lease.meta.ns)) {
    return "its namespace is not in the ring's spec.leaseNamespaces";
  }
  if (!IsLabelValue(lease.meta.name)) {
    return "its name must fit into a label; give the shard a name of at most 63 characters";
  }
  if (lease.meta.name == kFenceHolder) return "the sharder fences under that name; choose another";
  return "";
}

class NativeMembership : public Membership {
 public:
  NativeMembership(ApiClient& client, EventRecorder& events, RingSpec spec, Callbacks callbacks)
      : client_(client),
        events_(events),
        spec_(std::move(spec)),
        callbacks_(std::move(callbacks)),
        view_(client,
              {.resource = LeaseResource(),
               .label_selector = absl::StrCat(kRingLabel, "=", spec_.name)},
              [this] { OnViewChanged(); }),
        absences_(client.env(), view_, kDefaultLeaseDuration),
        evaluate_(client.env(), [this] { Evaluate(); }) {}

  void Configure(const RingSpec& spec) override {
    spec_ = spec;
    OnViewChanged();
  }

  bool synced() const override { return synced_; }
  const std::vector<Shard>& shards() const override { return shards_; }

  std::vector<Problem> Problems() const override {
    std::vector<Problem> problems;
    if (std::optional<Problem> problem = view_.problem()) problems.push_back(*std::move(problem));
    for (const auto& [key, message] : complaints_) {
      problems.push_back({.kind = ProblemKind::kInvalidLease,
                          .message = message,
                          .resource = LeaseResource().name().ToString(),
                          .object = QualifiedName(key.first, key.second)});
    }
    for (const auto& [shard, fencers] : members_) {
      for (const auto& [ns, fencer] : fencers) {
        if (fencer->refusal().ok()) continue;
        problems.push_back({ProblemKind::kMissingPermission,
                            absl::StrCat("cannot write the shards' Leases, so no shard can fail ",
                                         "over: ", Printable(fencer->refusal().message()))});
        return problems;
      }
    }
    return problems;
  }

  bool IsFenced(const std::string& shard) const override {
    const auto member = members_.find(shard);
    if (member == members_.end()) return !view_changed_ && absences_.IsClear(shard);
    return std::all_of(member->second.begin(), member->second.end(),
                       [](const auto& entry) { return entry.second->Holds(); });
  }

  bool RequestFence(const std::string& shard, const std::string& cluster) override {
    const auto member = members_.find(shard);
    if (member == members_.end()) {
      awaited_ = true;
      return !view_changed_ && absences_.Clear(shard);
    }
    for (auto& [ns, fencer] : member->second) fencer->Demand(cluster);
    return IsFenced(shard);
  }

  void NoteProgress(const std::string& shard, const std::string& cluster) override {
    const auto member = members_.find(shard);
    if (member == members_.end()) return;
    for (auto& [ns, fencer] : member->second) fencer->NoteProgress(cluster);
  }

  bool MayBeRunning(const std::string& shard) const override {
    return !shard.empty() && !IsFenced(shard);
  }

 private:
  // A name has one Lease, unless there are others like it in other namespaces.
  using Fencers = std::map<std::string, std::unique_ptr<Fencer>>;

  void OnViewChanged() {
    view_changed_ = true;
    evaluate_.RingSoon();
  }

  void Evaluate() {
    view_changed_ = false;
    std::map<std::string, Shard> shards;
    std::map<std::string, Fencers> members;
    std::map<LeaseView::Key, std::string> complaints;
    for (const auto& [key, entry] : view_.leases()) {
      const Lease& lease = entry.lease;
      if (const absl::string_view why = WhyNoShard(spec_, lease); !why.empty()) {
        Complain(lease, absl::StrCat("is left out: ", why), complaints);
        continue;
      }
      const Shard shard = Admit(entry, members[key.second][key.first]);
      if (!lease.weight) {
        Complain(lease,
                 absl::StrCat("has weight 1, because the annotation ", kWeightAnnotation,
                              " must be a whole number from 1 to ", kMaxShardWeight),
                 complaints);
      }
      const auto [known, first] = shards.try_emplace(shard.name, shard);
      if (first) continue;
      if (IsAvailable(shard.state) && IsAvailable(known->second.state)) {
        Complain(lease,
                 absl::StrCat("names the same shard as the one in namespace ",
                              Quoted(known->second.lease_namespace),
                              ", so two processes may reconcile its objects; rename one"),
                 complaints);
      }
      if (shard.state < known->second.state) known->second = shard;
    }
    members_ = std::move(members);

    std::vector<Shard> roster;
    roster.reserve(shards.size());
    for (auto& [name, shard] : shards) roster.push_back(std::move(shard));
    const auto state = std::make_pair(view_.synced(), view_.problem().has_value());
    const bool changed = roster != shards_ || complaints != complaints_ ||
                         state != std::make_pair(synced_, view_failing_);
    shards_ = std::move(roster);
    complaints_ = std::move(complaints);
    std::tie(synced_, view_failing_) = state;
    if (changed) callbacks_.on_change();
    if (std::exchange(awaited_, false)) callbacks_.on_fenced();
  }

  // Judges one Lease, and moves its Fencer to `fencer`.
  Shard Admit(const LeaseView::Entry& entry, std::unique_ptr<Fencer>& fencer) {
    const Lease& lease = entry.lease;
    const ObjectMeta& meta = lease.meta;
    const Verdict verdict = Judge(lease, view_.UnchangedFor(entry), spec_.failover_grace_period);
    if (view_.current()) evaluate_.RingWithin(verdict.holds_for);
    absences_.NotePresent(meta.name, lease.spec.duration);

    fencer = std::move(members_[meta.name][meta.ns]);
    // A fence on a Lease that has been deleted since holds nobody back.
    if (fencer == nullptr || fencer->uid() != meta.uid) {
      fencer = std::make_unique<Fencer>(client_, view_, meta, spec_.name, callbacks_);
    }
    fencer->Update(verdict.state);
    return {meta.name, verdict.state, verdict.away, lease.cordoned, lease.weight.value_or(1),
            meta.ns,   meta.name,     meta.uid};
  }

  void Complain(const Lease& lease, absl::string_view complaint,
                std::map<LeaseView::Key, std::string>& complaints) {
    const ObjectMeta& meta = lease.meta;
    const LeaseView::Key key(meta.ns, meta.name);
    const std::string& message = complaints[key] =
        absl::StrCat("Lease ", Quoted(QualifiedName(meta.ns, meta.name)), " ", complaint);
    if (complaints_.contains(key)) return;
    events_.Warn({LeaseResource(), meta.ns, meta.name, meta.uid},
                 ProblemName(ProblemKind::kInvalidLease), message);
  }

  ApiClient& client_;
  EventRecorder& events_;
  RingSpec spec_;
  Callbacks callbacks_;
  LeaseView view_;
  Absences absences_;

  std::map<std::string, Fencers> members_;
  std::vector<Shard> shards_;
  std::map<LeaseView::Key, std::string> complaints_;
  bool synced_ = false;
  bool view_failing_ = false;
  bool view_changed_ = false;  // Since the last Evaluate.
  bool awaited_ = false;       // Someone waits for a name with no Lease to be cleared.
  Alarm evaluate_;
};

}  // namespace

std::unique_ptr<Membership> Membership::ForNativeShards(ApiClient& leases, EventRecorder& events,
                                                        const RingSpec& spec, Callbacks callbacks) {
  return std::make_unique<NativeMembership>(leases, events, spec, std::move(callbacks));
}

}  // namespace sharder
