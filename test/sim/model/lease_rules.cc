#include "test/sim/model/lease_rules.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "sharder/protocol/labels.h"
#include "test/sim/model/resources.h"

namespace sharder::sim {
namespace {

// The sharder's clock may run a little fast or slow.
constexpr double kClockTolerance = 0.99;
// L, less what such a clock can be off over a fence.
constexpr absl::Duration kLeastCacheLag = absl::Milliseconds(4700);
// For a Lease that a sharder may never have seen.
constexpr absl::Duration kLeastWaitForLease = absl::Seconds(15);
// By then even a sharder with a silent watch knows what a ring selects.
constexpr absl::Duration kTimeToNoticeSelection = absl::Minutes(3);

}  // namespace

void LeaseRules::OnCommit(const Commit& commit) {
  const absl::Duration now = world_.now();
  const ObjectMeta& meta = commit.object().meta();
  Shard& shard = shards_[meta.name];
  const auto [entry, first] = shard.leases.try_emplace(meta.ns);
  Record& record = entry->second;
  if (first) record.gone_at = kLeastWaitForLease * kClockTolerance;
  if (IsBySharder(commit)) JudgeWrite(commit, record);
  record.lease = commit.after;
  if (!SpecChanged(commit)) return;

  const bool fence_ends = commit.before && HolderOf(*commit.before) == kFenceName &&
                          (!commit.after || HolderOf(*commit.after) != kFenceName);
  if (fence_ends && now < shard.last_fenced_move + kLeastCacheLag) {
    Break(6, "the fence on " + meta.name + " ended less than L after a move committed");
  }
  record.changed_at = now;
  record.was_held |= IsHeld(commit.object());
  // One process runs under a name. With this Lease, it no longer counts on one that was deleted,
  // and of which a sharder that starts now cannot know.
  if (commit.after && IsHeld(*commit.after)) {
    for (auto& [ns, other] : shard.leases) {
      if (!other.lease) other.gone_at = std::min(other.gone_at, now);
    }
  }
  if (!commit.before || !commit.after) shard.leases_changed_at = now;
  if (!commit.before && now >= record.gone_at) record.unnoticed_until = now + kTimeToNoticeLease;
  if (!commit.after) {
    const absl::Duration wait = std::min(DurationOf(*commit.before), kLeastWaitForLease);
    record.gone_at = IsHeld(*commit.before) ? now + wait * kClockTolerance : now;
  }
}

void LeaseRules::JudgeWrite(const Commit& commit, const Record& record) {
  const std::string lease = Describe(commit.object());
  if (!commit.before) return report_(Check::kForeignChange, lease + " was created");
  const absl::string_view holder = HolderOf(*commit.before);
  const bool in_force = !holder.empty() && world_.now() - record.changed_at <
                                               DurationOf(*commit.before) * kClockTolerance;
  if (!commit.after) {
    if (IsHeld(*commit.before) || in_force) return Break(3, lease + " was deleted while held");
    return JudgeDeletion(*commit.before, record);
  }
  for (const std::string& key : ChangedLabels(commit)) {
    if (key != kStateLabel) {
      report_(Check::kForeignChange, absl::StrCat("label ", key, " of ", lease, " changed"));
    }
  }
  if (!SpecChanged(commit)) return;
  const bool fenced = HolderOf(*commit.after) == kFenceName;
  if (fenced && holder != kFenceName) ++fences_;
  if (IsHeld(*commit.before) && (in_force || !fenced)) {
    Break(3, lease + " was taken from a live shard");
  }
  if (holder == kFenceName && in_force &&
      (!fenced || DurationOf(*commit.after) < DurationOf(*commit.before))) {
    Break(5, "the fence on " + lease + " was cut short");
  }
}

// Lists could miss what came to the shard, or into the ring, after the Lease was last written.
void LeaseRules::JudgeDeletion(const StoredObject& lease, const Record& record) {
  const std::string& name = lease.meta().name;
  const auto is_used_twin = [&](const auto& entry) {
    return entry.first != lease.meta().ns && entry.second.was_held;
  };
  const absl::Duration selected_at = census_.selection_changed_at();
  if (absl::c_any_of(Find(name).leases, is_used_twin) ||
      (selected_at > absl::ZeroDuration() && world_.now() < selected_at + kTimeToNoticeSelection)) {
    return;
  }
  const absl::string_view ring = lease.label(kRingLabel);
  const std::string key = absl::StrCat(kShardKeyPrefix, ring);
  const std::vector<Census::Owner> left = census_.Selected(ring, [&](const StoredObject& owner) {
    return owner.label(key) == name && census_.RelabelledAt(owner) <= record.changed_at;
  });
  if (left.empty()) return;
  Break(3, absl::StrCat(Describe(lease), " was deleted with ", Describe(*left.front().object),
                        " in ", left.front().store->name(), " still on it"));
}

void LeaseRules::OnMoveSent(const std::string& shard, const StoredObject& object,
                            absl::Duration timeout) {
  Shard& known = shards_[shard];
  const Standing standing = StandingOf(known, timeout + kLeastCacheLag);
  if (standing == Standing::kMissing) {
    known.unfenced_moves_until = std::max(known.unfenced_moves_until, world_.now() + timeout);
  }
  // A child may also follow its owner off a live shard.
  if (standing != Standing::kInTheWay || object.meta().controller) return;
  Break(4, absl::StrCat("a move of ", Describe(object), " was sent with no fence on ", shard,
                        " that outlasts its ", absl::FormatDuration(timeout), " by L"));
}

void LeaseRules::OnMoved(const std::string& shard, const StoredObject& owner) {
  if (!LetsObjectsGo(shard)) {
    return Break(
        1, absl::StrCat(Describe(owner), " left ", shard, " with no acknowledgement and no fence"));
  }
  Shard& known = shards_[shard];
  if (world_.now() > known.unfenced_moves_until) known.last_fenced_move = world_.now();
}

bool LeaseRules::LetsObjectsGo(const std::string& shard) const {
  const Shard& known = Find(shard);
  return world_.now() <= known.unfenced_moves_until ||
         StandingOf(known, -absl::InfiniteDuration()) != Standing::kInTheWay;
}

absl::Duration LeaseRules::UnfencedMovesUntil(const std::string& shard) const {
  return Find(shard).unfenced_moves_until;
}

bool LeaseRules::HasKeptLeasesSince(const std::string& shard, absl::Duration time) const {
  const Shard& known = Find(shard);
  return known.leases_changed_at < time &&
         absl::c_any_of(known.leases, [](const auto& entry) { return entry.second.lease; });
}

const LeaseRules::Shard& LeaseRules::Find(const std::string& name) const {
  static const Shard unknown;
  const auto found = shards_.find(name);
  return found == shards_.end() ? unknown : found->second;
}

LeaseRules::Standing LeaseRules::StandingOf(const Shard& shard, absl::Duration margin) const {
  const absl::Duration now = world_.now();
  if (shard.leases.empty()) {
    return now >= kLeastWaitForLease * kClockTolerance ? Standing::kMissing : Standing::kInTheWay;
  }
  const bool has_run =
      absl::c_any_of(shard.leases, [](const auto& entry) { return entry.second.was_held; });
  bool fenced = false;
  bool unnoticed = false;
  for (const auto& [ns, record] : shard.leases) {
    // A twin that the shard has never used may be too new for the sharder to know.
    if (has_run && !record.was_held) continue;
    if (record.lease && HolderOf(*record.lease) == kFenceName &&
        record.changed_at + DurationOf(*record.lease) - now >= margin) {
      fenced = true;
    } else if (now < record.unnoticed_until) {
      unnoticed = true;
    } else if (record.lease || now < record.gone_at) {
      return Standing::kInTheWay;
    }
  }
  return fenced && !unnoticed ? Standing::kFenced : Standing::kMissing;
}

void LeaseRules::Break(int rule, const std::string& message) {
  report_(Check::kSafetyRule, absl::StrCat("rule ", rule, ": ", message));
}

}  // namespace sharder::sim
