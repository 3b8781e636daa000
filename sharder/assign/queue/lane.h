// The order in which work on objects is done.
#pragma once

#include <cstddef>

namespace sharder {

// Most urgent first. Each resource has its own.
enum class Lane {
  kNew,               // Appeared on the watch with no shard.
  kHandover,          // Acknowledged its drain, so nobody reconciles it; or was just pinned.
  kBacklog,           // Was listed with no shard. Owners first, since children need their label.
  kBacklogChildren,   //
  kFailoverChildren,  // Is on no live shard. Children first, so that the new shard finds them.
  kFailover,          //
  kDrain,             // Was found by the sweep.
  kRetry,             // Has failed several times.
};

inline constexpr size_t kLaneCount = static_cast<size_t>(Lane::kRetry) + 1;

}  // namespace sharder
