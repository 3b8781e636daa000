// How much an API server may send at once.
#pragma once

#include <cstddef>

#include "absl/time/time.h"

namespace sharder {

// The server accepts objects of up to 3 MiB, and etcd by default half of that. A page of a list
// that is larger than this is asked for again in smaller ones.
inline constexpr size_t kMaxReplyBytes = size_t{16} << 20;
inline constexpr size_t kMaxEventBytes = size_t{16} << 20;

// For a server that ignores `limit`.
inline constexpr size_t kMaxObjectsInReply = 100'000;

// A longer Retry-After counts as this, so that one bad reply cannot end a cluster's service.
inline constexpr absl::Duration kMaxRetryAfter = absl::Minutes(5);

}  // namespace sharder
