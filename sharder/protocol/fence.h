// The fence: a dead shard's Lease, held by the sharder while the shard's objects leave it.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sharder/api/object.h"
#include "sharder/base/instant.h"
#include "sharder/protocol/lease.h"

namespace sharder {

inline constexpr absl::string_view kFenceHolder = "shardlease-controller";

// The constants of docs/safety.md. For a write that is known to be slow, T is kSlowWriteTimeout.
inline constexpr absl::Duration kMinFenceDuration = absl::Seconds(15);  // F
inline constexpr absl::Duration kWriteTimeout = absl::Seconds(5);       // T
inline constexpr absl::Duration kShardCacheLag = absl::Seconds(5);      // L
// From this long after a move's time-out, a read that finds the object unmoved settles the move.
inline constexpr absl::Duration kSettleByReadAfter = absl::Minutes(1);
// For how long a move in doubt keeps a fence.
inline constexpr absl::Duration kMaxDoubt = absl::Minutes(10);

// A write is first given little time, so that a dead connection costs little. Once one has timed
// out, those like it get as much as kubectl's do.
struct WritePace {
  absl::Duration to_connect;
  absl::Duration timeout;
};
inline constexpr WritePace kQuickPace{absl::Seconds(3), kWriteTimeout};
inline constexpr WritePace kSlowPace{absl::Seconds(10), kSlowWriteTimeout};
// A write that takes this long is close to timing out.
inline constexpr absl::Duration kSlowAfter = absl::Seconds(2);

// No byte of a write leaves after `send_by`, and the server has `timeout` to commit it.
struct WriteLimits {
  Instant send_by;
  absl::Duration timeout;
};

inline bool IsFence(const Lease& lease) { return lease.spec.holder == kFenceHolder; }

// For how long to take or renew the fence on `lease`, at least.
absl::Duration FenceDuration(const Lease& lease);

// Moves with this time-out may be sent before this instant.
inline Instant FenceWindowEnd(Instant fence_end, absl::Duration timeout) {
  return fence_end - timeout - kShardCacheLag;
}

// Bodies of requests, each conditional on the version of `lease`. All but the last are merge
// patches.
std::string TakeFencePatch(const Lease& lease, absl::Duration duration, absl::Time now);
std::string ReleaseFencePatch(const Lease& lease, absl::Time now);
std::string StateLabelPatch(const Lease& lease, ShardState state);
std::string DeleteLeaseOptions(const Lease& lease);

}  // namespace sharder
