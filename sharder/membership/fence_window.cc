#include "sharder/membership/fence_window.h"

#include "sharder/base/assert.h"
#include "sharder/protocol/fence.h"

namespace sharder {
namespace {

constexpr absl::Duration kRenewAhead = absl::Seconds(2);
constexpr absl::Duration kRequestLifetime = absl::Seconds(2);
// Long enough for a waiting shard to try for its Lease twice.
constexpr absl::Duration kRestBetweenFences = absl::Seconds(10);

}  // namespace

FenceWindow::Phase FenceWindow::phase(Instant now) const {
  if (now < window_end_ - kRenewAhead) return Phase::kOpen;
  if (now < window_end_) return Phase::kRenewable;
  return now < rest_end_ ? Phase::kResting : Phase::kClosed;
}

bool FenceWindow::Request(const std::string& cluster, Instant now) {
  if (phase(now) == Phase::kOpen) return false;
  // Moves that keep failing must not keep the shard down: it gets a turn between their fences.
  if (phase(now) != Phase::kClosed && without_progress_.contains(cluster)) return false;
  requests_[cluster] = now;
  return true;
}

bool FenceWindow::HasRequests(Instant now) {
  std::erase_if(requests_,
                [&](const auto& entry) { return now - entry.second > kRequestLifetime; });
  return !requests_.empty();
}

void FenceWindow::OnTaken(Instant sent, absl::Duration duration) {
  window_end_ = FenceWindowEnd(sent, duration);
  rest_end_ = sent + duration + kRestBetweenFences;
  // Or else every request would renew the fence.
  SHARDER_ASSERT(phase(sent) == Phase::kOpen);
  for (const auto& [cluster, asked] : requests_) without_progress_.insert(cluster);
  requests_.clear();
}

void FenceWindow::OnShardReady() {
  requests_.clear();
  without_progress_.clear();
}

}  // namespace sharder
