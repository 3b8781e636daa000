// A shard's Lease, and the shard's state as a pure function of it and the time.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sharder/api/lease_spec.h"
#include "sharder/api/object.h"
#include "sharder/protocol/ring.h"

namespace sharder {

struct Lease {
  ObjectMeta meta;
  LeaseSpec spec;
  std::optional<int> weight = 1;  // Empty if the annotation is not a valid weight.
  bool cordoned = false;
};

// Never fails: what is missing or makes no sense takes its default.
Lease ParseLease(JsonView lease);

// Why a Lease with the ring's label cannot be one of its shards; empty if it can.
absl::string_view WhyNoShard(const RingSpec& ring, const ObjectMeta& lease);

// What is wrong if the Lease is held, but neither by its shard nor as a fence; or else empty.
std::string WhyWrongHolder(const Lease& lease);

inline bool IsHeldByShard(const Lease& lease) { return lease.spec.holder == lease.meta.name; }

enum class ShardState { kReady, kExpired, kUncertain, kDead, kOrphaned };

// As in the state label: "ready", "expired", "uncertain", "dead", "orphaned".
absl::string_view StateName(ShardState state);

// Whether a shard in this state gets and keeps objects.
inline bool IsAvailable(ShardState state) { return state < ShardState::kDead; }

// Whether the state label, which outlives a restart of the sharder, says dead or orphaned.
bool WasGivenUp(const Lease& lease);

struct Verdict {
  ShardState state = ShardState::kDead;
  // The shard is known to be down, and keeps its place only because of the grace period.
  bool away = false;
  // How much longer this holds if the Lease does not change.
  absl::Duration holds_for = absl::InfiniteDuration();
};

// `unchanged_for` is how long we have seen the same spec, on our own clock.
Verdict Judge(const Lease& lease, absl::Duration unchanged_for, absl::Duration grace_period);

// The part of Judge that applies while the Lease is held: ready, expired or uncertain.
Verdict JudgeHeld(absl::Duration duration, absl::Duration unchanged_for,
                  absl::Duration grace_period);

}  // namespace sharder
