#include "sharder/protocol/lease.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"
#include "sharder/placement/placement.h"
#include "sharder/protocol/fence.h"
#include "sharder/protocol/labels.h"

namespace sharder {
namespace {

constexpr absl::Duration kOrphanedAfter = absl::Minutes(1);

std::optional<int> ParseWeight(JsonView annotation) {
  if (annotation.is_null()) return 1;
  int weight = 0;
  if (!absl::SimpleAtoi(annotation.view(), &weight)) return std::nullopt;
  if (weight < 1 || weight > kMaxShardWeight) return std::nullopt;
  return weight;
}

}  // namespace

Lease ParseLease(JsonView lease) {
  const JsonView annotations = lease["metadata"]["annotations"];
  const JsonView cordon = annotations[kCordonAnnotation];
  return {.meta = ParseObjectMeta(lease),
          .spec = ParseLeaseSpec(lease),
          .weight = ParseWeight(annotations[kWeightAnnotation]),
          .cordoned = !cordon.is_null() && cordon.view() != "false"};
}

absl::string_view WhyNoShard(const RingSpec& ring, const ObjectMeta& lease) {
  const std::vector<std::string>& allowed = ring.lease_namespaces;
  if (!allowed.empty() && !std::binary_search(allowed.begin(), allowed.end(), lease.ns)) {
    return "its namespace is not in the ring's spec.leaseNamespaces";
  }
  if (!IsLabelValue(lease.name)) {
    return "its name must fit into a label; give the shard a name of at most 63 characters";
  }
  if (lease.name == kFenceHolder) return "the sharder fences under that name; choose another";
  return "";
}

std::string WhyWrongHolder(const Lease& lease) {
  const std::string& holder = lease.spec.holder;
  if (holder.empty() || holder == kFenceHolder || IsHeldByShard(lease)) return "";
  return absl::StrCat("is held by ", Quoted(holder),
                      ", so its shard counts as dead; the holder must equal the Lease's name, ",
                      Quoted(lease.meta.name));
}

absl::string_view StateName(ShardState state) {
  switch (state) {
    case ShardState::kReady:
      return "ready";
    case ShardState::kExpired:
      return "expired";
    case ShardState::kUncertain:
      return "uncertain";
    case ShardState::kDead:
      return "dead";
    case ShardState::kOrphaned:
      return "orphaned";
  }
  return "";
}

bool WasGivenUp(const Lease& lease) {
  const std::string* state = FindLabel(lease.meta.labels, kStateLabel);
  return state != nullptr &&
         (*state == StateName(ShardState::kDead) || *state == StateName(ShardState::kOrphaned));
}

Verdict JudgeHeld(absl::Duration duration, absl::Duration unchanged_for,
                  absl::Duration grace_period) {
  if (unchanged_for < duration) return {ShardState::kReady, false, duration - unchanged_for};
  const absl::Duration uncertain_after = duration + std::max(duration, grace_period);
  const bool away = grace_period > absl::ZeroDuration();
  if (unchanged_for >= uncertain_after) return {ShardState::kUncertain, away};
  return {ShardState::kExpired, away, uncertain_after - unchanged_for};
}

Verdict Judge(const Lease& lease, absl::Duration unchanged_for, absl::Duration grace_period) {
  const LeaseSpec& spec = lease.spec;
  if (IsHeldByShard(lease)) return JudgeHeld(spec.duration, unchanged_for, grace_period);
  // A shard that was given up gets no second grace period.
  const bool was_available =
      FindLabel(lease.meta.labels, kStateLabel) != nullptr && !WasGivenUp(lease);
  if (spec.holder.empty() && unchanged_for < grace_period && was_available) {
    return {ShardState::kExpired, true, grace_period - unchanged_for};
  }
  const absl::Duration orphaned_after = spec.duration + kOrphanedAfter;
  if (unchanged_for >= orphaned_after) return {ShardState::kOrphaned};
  return {ShardState::kDead, false, orphaned_after - unchanged_for};
}

}  // namespace sharder
