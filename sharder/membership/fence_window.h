// When our fence on one Lease lets moves go out, and for which clusters to take the next one.
#pragma once

#include <map>
#include <set>
#include <string>

#include "absl/time/time.h"
#include "sharder/base/instant.h"
#include "sharder/protocol/fence.h"

namespace sharder {

// Rules 4 and 9 of docs/safety.md. It has no clock and writes nothing.
class FenceWindow {
 public:
  // Time leads through these in order, and each fence that is taken starts again at the first.
  enum class Phase {
    kOpen,       // A move that is sent now is over before the shard can start again.
    kRenewable,  // That still holds, but not for long.
    kResting,    // Only a cluster whose moves have succeeded may have another fence.
    kClosed,
  };

  Phase phase(Instant now) const;
  bool AllowsMoves(Instant now) const { return phase(now) <= Phase::kRenewable; }
  Instant end() const { return fence_end_; }
  Instant renewable_at() const { return window_end() - renew_ahead(); }
  // For a move that is handed over now.
  WriteLimits LimitsAt(Instant now) const;
  // How long the next fence must last for a window to open.
  absl::Duration NeededDuration() const;

  // Moves that keep failing must not keep the shard down: it gets a turn between their fences.
  bool IsResting(const std::string& cluster, Instant now) const;
  // `cluster` has an object to move. Returns whether that calls for a write.
  bool Request(const std::string& cluster, Instant now);
  // Drops the requests that have not been repeated lately, and returns whether any is left.
  bool HasRequests(Instant now);

  // A write that was sent at `sent` has taken or renewed the fence. It meets all requests.
  void OnTaken(Instant sent, absl::Duration duration);
  void OnMoveSent() { used_ = true; }
  void OnMoved(const std::string& cluster) { without_progress_.erase(cluster); }
  // A move has run out of time. Those that follow get longer, and so need a longer fence.
  void OnTimedOut();
  void SetSlowRenewals(bool slow) { slow_renewals_ = slow; }
  void OnShardReady();

 private:
  const WritePace& pace() const { return slow_moves_ ? kSlowPace : kQuickPace; }
  Instant window_end() const { return FenceWindowEnd(fence_end_, pace().timeout); }
  absl::Duration renew_ahead() const;

  Instant fence_end_ = Instant::Past();  // At the earliest.
  bool used_ = false;                    // A move was sent under this fence.
  bool slow_moves_ = false;
  bool slow_renewals_ = false;
  std::map<std::string, Instant> requests_;  // By cluster: when it last asked.
  std::set<std::string> without_progress_;   // Clusters with no move since we fenced for them.
};

}  // namespace sharder
