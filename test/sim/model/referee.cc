#include "test/sim/model/referee.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "sharder/protocol/labels.h"
#include "test/sim/model/resources.h"

namespace sharder::sim {
namespace {

// Spelt out, so that the referee does not follow a change in the daemon.
constexpr absl::string_view kFence = "shardlease-controller";
constexpr absl::string_view kShardKeyPrefix = "shard.alpha.sharding.timebertt.dev/";
constexpr absl::string_view kDrainKeyPrefix = "drain.alpha.sharding.timebertt.dev/";

// The sharder acts on a read of an owner for 3 s, and the write may then take 5 s.
constexpr absl::Duration kOwnerReadToCommit = absl::Seconds(8);
// The sharder's clock may run a little fast.
constexpr double kClockTolerance = 0.99;

absl::string_view HolderOf(const StoredObject& lease) {
  return lease.whole()["spec"]["holderIdentity"].view();
}

absl::Duration DurationOf(const StoredObject& lease) {
  return absl::Seconds(lease.whole()["spec"]["leaseDurationSeconds"].integer().value_or(15));
}

bool SpecChanged(const Commit& commit) {
  const auto generation = [](const ObjectPtr& object) {
    return object ? object->whole()["metadata"]["generation"].integer() : std::nullopt;
  };
  return generation(commit.before) != generation(commit.after);
}

std::set<std::string> ChangedLabels(const Commit& commit) {
  std::set<std::string> keys;
  const auto collect = [&](const Labels& from, const Labels& to) {
    for (const auto& [key, value] : from) {
      const std::string* other = FindLabel(to, key);
      if (other == nullptr || *other != value) keys.insert(key);
    }
  };
  collect(commit.before->meta().labels, commit.after->meta().labels);
  collect(commit.after->meta().labels, commit.before->meta().labels);
  return keys;
}

}  // namespace

absl::string_view CheckName(Check check) {
  switch (check) {
    case Check::kOverlap:
      return "overlap";
    case Check::kChildOrder:
      return "child order";
    case Check::kForeignChange:
      return "foreign change";
    case Check::kUnsettled:
      return "unsettled";
    case Check::kRestless:
      return "restless";
    case Check::kSafetyRule:
      return "safety rule";
  }
  return "";
}

void Referee::Watch(ApiServer& cluster) {
  Store& store = cluster.store();
  subscriptions_.push_back(store.Observe([this, &store](const Commit& commit) {
    const bool by_sharder = absl::StartsWith(commit.writer, "sharder");
    const std::string& kind = commit.resource->kind;
    if (kind == "Lease") return OnLeaseCommit(commit, by_sharder);
    if (kind == "ControllerRing" && !by_sharder) return NoteRing(commit.object());
    if (!by_sharder || kind == "Event") return;
    if (kind != "ControllerRing") return JudgeObjectWrite(store, commit);
    if (SpecChanged(commit)) Report(Check::kForeignChange, "a ring's spec was written");
  }));
}

void Referee::BeginReconciling(const std::string& ring, const std::string& shard,
                               const StoredObject& object) {
  const auto [entry, free] = reconcilers_.try_emplace({ring, object.meta().uid}, shard);
  if (free) return;
  Report(Check::kOverlap, absl::StrCat(entry->second, " and ", shard, " both reconcile ",
                                       Describe(object), " (", object.meta().uid, ")"));
}

void Referee::EndReconciling(const std::string& ring, const std::string& shard,
                             const std::string& uid) {
  const auto entry = reconcilers_.find({ring, uid});
  if (entry != reconcilers_.end() && entry->second == shard) reconcilers_.erase(entry);
}

void Referee::NoteAcknowledgement(const std::string& shard, const std::string& uid) {
  acknowledged_[{shard, uid}] = left_[{shard, uid}] = world_.now();
}

void Referee::Report(Check check, const std::string& message) {
  if (ignored_.contains(check)) return;
  world_.Trace("referee", "VIOLATION (", CheckName(check), "): ", message);
  violations_.push_back(
      {check, absl::StrCat("at ", absl::ToDoubleSeconds(world_.now()), " s: ", message)});
}

void Referee::NoteRing(const StoredObject& ring) {
  const std::vector<JsonView> listed = ring.whole()["spec"]["resources"].elements();
  for (const ApiResource* resource : {&WidgetResource(), &ZoneResource()}) {
    const auto names_it = [&](JsonView entry) {
      return entry["resource"].view() == resource->resource;
    };
    if (std::none_of(listed.begin(), listed.end(), names_it)) {
      unlisted_.emplace(absl::StrCat(kShardKeyPrefix, ring.meta().name), resource->kind);
    }
  }
}

void Referee::OnLeaseCommit(const Commit& commit, bool by_sharder) {
  const ObjectMeta& meta = commit.object().meta();
  if (meta.ns == "sharding-system") return;  // The sharder's own election.
  LeaseRecord& record = leases_[meta.name];
  const absl::Duration unchanged_for = world_.now() - record.changed_at;
  if (by_sharder) JudgeLeaseWrite(commit, unchanged_for);
  if (!SpecChanged(commit)) return;
  if (!commit.before && unchanged_for >= record.duration * kClockTolerance) {
    record.unfenced_moves_until = world_.now() + kUnfencedMoveWindow;
  }
  record.changed_at = world_.now();
  record.duration = std::min(DurationOf(commit.object()), absl::Seconds(15));
}

void Referee::JudgeLeaseWrite(const Commit& commit, absl::Duration unchanged_for) {
  const std::string& shard = commit.object().meta().name;
  if (!commit.before) return Report(Check::kForeignChange, "Lease " + shard + " was created");
  const absl::string_view holder = HolderOf(*commit.before);
  const bool in_force =
      !holder.empty() && unchanged_for < DurationOf(*commit.before) * kClockTolerance;
  if (!commit.after) {
    if (holder == shard || in_force) {
      Report(Check::kSafetyRule, "Lease " + shard + " was deleted while it was held");
    }
    return;
  }
  for (const std::string& key : ChangedLabels(commit)) {
    if (key != kStateLabel) {
      Report(Check::kForeignChange, absl::StrCat("label ", key, " of Lease ", shard, " changed"));
    }
  }
  if (!SpecChanged(commit)) return;
  const bool fenced = HolderOf(*commit.after) == kFence;
  if (fenced && holder != kFence) ++fences_;
  if (holder == shard && (in_force || !fenced)) {
    Report(Check::kSafetyRule, "Lease " + shard + " was taken from a live shard");
  }
  if (holder == kFence && in_force &&
      (!fenced || DurationOf(*commit.after) < DurationOf(*commit.before))) {
    Report(Check::kSafetyRule, "the fence on " + shard + " was cut short");
  }
}

void Referee::JudgeObjectWrite(const Store& store, const Commit& commit) {
  ++object_writes_;
  const std::string object = Describe(commit.object());
  if (!commit.before || !commit.after || !DifferInLabelsOnly(*commit.before, *commit.after)) {
    return Report(Check::kForeignChange, "more than the labels of " + object + " changed");
  }
  if (commit.object().meta().ns == "kube-system") {
    Report(Check::kForeignChange, object + " was written, and no ring selects it");
  }
  for (const std::string& key : ChangedLabels(commit)) {
    if (absl::StartsWith(key, kShardKeyPrefix)) {
      JudgeDeparture(store, commit, key);
    } else if (!absl::StartsWith(key, kDrainKeyPrefix) && key != kFluxShardLabel) {
      Report(Check::kForeignChange, absl::StrCat("label ", key, " of ", object, " changed"));
    }
  }
}

void Referee::JudgeDeparture(const Store& store, const Commit& commit, const std::string& key) {
  const std::string shard(commit.before->label(key));
  if (shard.empty()) return;
  if (MayLeave(shard)) {
    left_[{shard, commit.object().meta().uid}] = world_.now();
    return;
  }
  const std::string departure = absl::StrCat(Describe(*commit.before), " left ", shard);
  if (IsReconciled(*commit.resource)) {
    return Report(Check::kSafetyRule, departure + " with no acknowledgement and no fence");
  }
  const ObjectPtr owner = FindOwner(store, *commit.before);
  if (!owner || owner->label(key) != shard) return;
  if (unlisted_.contains({key, owner->whole()["kind"].string()})) return;
  // The child was sent to join its owner, which moved on while that write was on its way.
  const auto left = left_.find({std::string(commit.object().label(key)), owner->meta().uid});
  if (left != left_.end() && world_.now() < left->second + kOwnerReadToCommit) return;
  // A replica with an old view may have sent the owner back after it was acknowledged.
  const auto acknowledged = acknowledged_.find({shard, owner->meta().uid});
  if (acknowledged == acknowledged_.end() || acknowledged->second < changed_at_) {
    Report(Check::kChildOrder, absl::StrCat(departure, " before ", Describe(*owner)));
  }
}

bool Referee::MayLeave(const std::string& shard) {
  const LeaseRecord& record = leases_[shard];
  if (world_.now() < record.unfenced_moves_until) return true;
  const ObjectPtr lease = control_.Get(LeaseResource(), kShardNamespace, shard);
  if (lease) return HolderOf(*lease) == kFence;
  return world_.now() - record.changed_at >= record.duration * kClockTolerance;
}

}  // namespace sharder::sim
