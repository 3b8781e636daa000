#include "sharder/membership/fence_window.h"

#include <algorithm>
#include <utility>

namespace sharder {
namespace {

// For how long a fence is left alone, at least.
constexpr absl::Duration kMinOpen = absl::Seconds(2);
constexpr absl::Duration kRequestLifetime = absl::Seconds(2);
// Long enough for a waiting shard to try for its Lease twice.
constexpr absl::Duration kRestBetweenFences = absl::Seconds(10);

}  // namespace

FenceWindow::Phase FenceWindow::phase(Instant now) const {
  if (now < renewable_at()) return Phase::kOpen;
  if (now < window_end()) return Phase::kRenewable;
  return now < fence_end_ + kRestBetweenFences ? Phase::kResting : Phase::kClosed;
}

WriteLimits FenceWindow::LimitsAt(Instant now) const {
  return {std::min(window_end(), now + pace().to_connect), pace().timeout};
}

absl::Duration FenceWindow::NeededDuration() const {
  return kMinOpen + renew_ahead() + pace().timeout + kShardCacheLag;
}

// So that each move has all its time to connect, and the renewal all its time to commit.
absl::Duration FenceWindow::renew_ahead() const {
  return pace().to_connect + (slow_renewals_ ? kSlowWriteTimeout : absl::ZeroDuration());
}

bool FenceWindow::IsResting(const std::string& cluster, Instant now) const {
  return phase(now) != Phase::kOpen && phase(now) != Phase::kClosed &&
         without_progress_.contains(cluster);
}

bool FenceWindow::Request(const std::string& cluster, Instant now) {
  if (phase(now) == Phase::kOpen) return false;
  if (IsResting(cluster, now)) {
    // The window closed before any move was ready, so the next one is longer.
    if (phase(now) == Phase::kResting && !used_) slow_moves_ = true;
    return false;
  }
  requests_[cluster] = now;
  return true;
}

bool FenceWindow::HasRequests(Instant now) {
  std::erase_if(requests_,
                [&](const auto& entry) { return now - entry.second > kRequestLifetime; });
  return !requests_.empty();
}

void FenceWindow::OnTaken(Instant sent, absl::Duration duration) {
  fence_end_ = sent + duration;
  used_ = false;
  // Moves have turned out to be slow meanwhile, and this fence is too short for them.
  if (phase(sent) != Phase::kOpen) return;
  for (const auto& [cluster, asked] : requests_) without_progress_.insert(cluster);
  requests_.clear();
}

void FenceWindow::OnTimedOut() {
  if (!std::exchange(slow_moves_, true)) without_progress_.clear();
}

void FenceWindow::OnShardReady() {
  // Whatever a fence of ours has promised, the shard holds its Lease.
  fence_end_ = Instant::Past();
  slow_moves_ = false;
  requests_.clear();
  without_progress_.clear();
}

}  // namespace sharder
