// Sends the writes to one shard's Lease: one at a time, with backoff, and each on a new version.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "sharder/base/alarm.h"
#include "sharder/base/backoff.h"
#include "sharder/membership/lease_view.h"
#include "sharder/membership/membership.h"
#include "sharder/membership/turns.h"

namespace sharder {

// What those who look after one ring's Leases share. It outlives them.
struct LeaseContext {
  ApiClient& client;
  LeaseView& view;
  const std::string ring;
  const Membership::Callbacks& callbacks;
  // Each request needs a connection. The three are apart so that a fence waits only for the same
  // ring's fences.
  Turns& upkeep;
  Turns fences{client.env(), 12};
  Turns searches{client.env(), 4};
};

class LeaseWriter {
 public:
  enum class Purpose { kFence, kUpkeep };

  // `decide` is called when a write that had to wait may go out. It calls Write if one is still
  // due.
  LeaseWriter(LeaseContext& context, std::function<void()> decide);

  // Whether a write may be decided on, given this version. If not, `decide` is called later, or the
  // view changes.
  bool IsReadyFor(const Lease& lease);
  // Sends a request that is conditional on `lease`; or, if that is not our turn, awaits it and
  // returns false.
  bool Write(Purpose purpose, const Lease& lease, ApiRequest request,
             std::function<void()> on_success = nullptr);
  // No write is due, so the earlier ones' failure does not matter any more.
  void Rest();

  // The Lease as our last write left it, if that took the fence and nothing is known to be newer.
  const std::optional<Lease>& own_fence() const { return own_fence_; }
  // Whether writes get the long time-out.
  bool slow() const { return slow_; }
  // Not OK if the writes are forbidden, or keep failing.
  const absl::Status& failure() const { return failure_; }

 private:
  enum class LastWrite {
    kSettled,
    kInFlight,
    kAwaitingWatch,  // Since `replied_at_` we know that `written_version_` has been replaced.
    kBackingOff,     // Until `retry_at_`.
  };

  void OnReply(absl::StatusOr<HttpResponse> reply, absl::Duration elapsed);
  void SetFailure(absl::Status failure);
  void EndTurn();

  LeaseContext& context_;
  Env& env_;
  const std::function<void()> decide_;

  Purpose purpose_ = Purpose::kUpkeep;
  Handle turn_;  // For `purpose_`: awaited, or begun.
  bool has_turn_ = false;

  LastWrite last_write_ = LastWrite::kSettled;
  std::string name_;
  std::string written_version_;  // On which the last write was conditional.
  Instant replied_at_;
  Instant retry_at_;
  Backoff backoff_{absl::Milliseconds(200), absl::Seconds(5)};
  std::optional<Lease> own_fence_;
  int timeouts_ = 0;  // In a row, as are the failures.
  int failures_ = 0;
  bool slow_ = false;
  absl::Status failure_;
  Handle request_;
  Alarm wake_;
};

}  // namespace sharder
