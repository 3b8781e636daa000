#include "sharder/protocol/lease.h"

#include <algorithm>
#include <limits>

#include "absl/strings/numbers.h"
#include "sharder/placement/placement.h"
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

// The state label outlives a restart of the sharder, so a shard that was given up gets no second
// grace period.
bool WasAvailable(const Lease& lease) {
  const std::string* state = FindLabel(lease.meta.labels, kStateLabel);
  return state != nullptr && *state != StateName(ShardState::kDead) &&
         *state != StateName(ShardState::kOrphaned);
}

}  // namespace

Lease ParseLease(JsonView lease) {
  constexpr int64_t kMaxInt32 = std::numeric_limits<int32_t>::max();
  const JsonView spec = lease["spec"];
  const JsonView annotations = lease["metadata"]["annotations"];
  const JsonView cordon = annotations[kCordonAnnotation];
  Lease parsed{.meta = ParseObjectMeta(lease),
               .spec = {.holder = spec["holderIdentity"].string(),
                        .acquire_time = spec["acquireTime"].string(),
                        .renew_time = spec["renewTime"].string(),
                        .transitions = std::clamp<int64_t>(
                            spec["leaseTransitions"].integer().value_or(0), 0, kMaxInt32)},
               .weight = ParseWeight(annotations[kWeightAnnotation]),
               .cordoned = !cordon.is_null() && cordon.view() != "false"};
  const int64_t seconds = spec["leaseDurationSeconds"].integer().value_or(0);
  if (seconds > 0) parsed.spec.duration = absl::Seconds(std::min(seconds, kMaxInt32));
  // Without its times a Lease has the default duration, but one that asks for more is believed.
  if (parsed.spec.acquire_time.empty() || parsed.spec.renew_time.empty()) {
    parsed.spec.duration = std::max(parsed.spec.duration, kDefaultLeaseDuration);
  }
  return parsed;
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
  if (spec.holder == lease.meta.name) return JudgeHeld(spec.duration, unchanged_for, grace_period);
  if (spec.holder.empty() && unchanged_for < grace_period && WasAvailable(lease)) {
    return {ShardState::kExpired, true, grace_period - unchanged_for};
  }
  const absl::Duration orphaned_after = spec.duration + kOrphanedAfter;
  if (unchanged_for >= orphaned_after) return {ShardState::kOrphaned};
  return {ShardState::kDead, false, orphaned_after - unchanged_for};
}

}  // namespace sharder
