// The fence: a dead shard's Lease, held by the sharder while the shard's objects leave it.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sharder/base/instant.h"
#include "sharder/protocol/lease.h"

namespace sharder {

inline constexpr absl::string_view kFenceHolder = "shardlease-controller";

// The three constants of docs/safety.md.
inline constexpr absl::Duration kMinFenceDuration = absl::Seconds(15);  // F
inline constexpr absl::Duration kWriteTimeout = absl::Seconds(5);       // T
inline constexpr absl::Duration kShardCacheLag = absl::Seconds(5);      // L

inline bool IsFence(const Lease& lease) { return lease.spec.holder == kFenceHolder; }

// For how long to take or renew the fence on `lease`.
absl::Duration FenceDuration(const Lease& lease);

// Moves may be sent before this instant.
inline Instant FenceWindowEnd(Instant fence_sent, absl::Duration duration) {
  return fence_sent + duration - kWriteTimeout - kShardCacheLag;
}

// Bodies of requests, each conditional on the version of `lease`. All but the last are merge
// patches.
std::string TakeFencePatch(const Lease& lease, absl::Time now);
std::string ReleaseFencePatch(const Lease& lease, absl::Time now);
std::string StateLabelPatch(const Lease& lease, ShardState state);
std::string DeleteLeaseOptions(const Lease& lease);

}  // namespace sharder
