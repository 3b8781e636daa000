// Makes every write to one shard's Lease: the fence, the state label, and its deletion.
#pragma once

#include <functional>
#include <string>

#include "sharder/base/alarm.h"
#include "sharder/base/backoff.h"
#include "sharder/membership/fence_window.h"
#include "sharder/membership/lease_view.h"
#include "sharder/membership/membership.h"

namespace sharder {

// One write at a time, each conditional on the version that it was decided on.
class LeaseKeeper {
 public:
  // `callbacks` must outlive the keeper.
  LeaseKeeper(ApiClient& client, LeaseView& view, const ObjectMeta& lease, std::string ring,
              const Membership::Callbacks& callbacks);

  // The Lease or its state may have changed.
  void Update(ShardState state);

  // As in Membership.
  bool IsFenced() const { return fence_.AllowsMoves(env_.Now()); }
  void RequestFence(const std::string& cluster);
  void NoteProgress(const std::string& cluster) { fence_.OnMoved(cluster); }

  const std::string& uid() const { return uid_; }
  // Why the last write failed, if it was forbidden.
  const absl::Status& refusal() const { return refusal_; }

 private:
  enum class LastWrite {
    kSettled,
    kInFlight,
    kAwaitingWatch,  // Since `replied_at_` we know that `written_version_` has been replaced.
    kBackingOff,     // Until `retry_at_`.
  };
  // The search for the shard's objects that precedes each attempt to delete its Lease.
  enum class Search { kIdle, kRunning, kFoundNone };

  void Reconcile();
  // Says whether the next write may go out, and else sees to it that we are woken.
  bool SettleLastWrite(const Lease& lease);
  void TakeFence(const Lease& lease);
  void DeleteIfEmpty(const Lease& lease);
  void Write(
      const Lease& lease, ApiRequest request, std::function<void()> on_success = [] {});
  void OnReply(const absl::Status& status);

  ApiClient& client_;
  Env& env_;
  LeaseView& view_;
  const LeaseView::Key key_;
  const std::string uid_;
  const std::string ring_;
  const Membership::Callbacks& callbacks_;

  ShardState state_ = ShardState::kReady;
  FenceWindow fence_;
  Instant next_relabel_ = Instant::Past();

  LastWrite last_write_ = LastWrite::kSettled;
  std::string written_version_;  // On which the last write was conditional.
  Instant replied_at_;
  Instant retry_at_;
  Backoff backoff_{absl::Milliseconds(200), absl::Seconds(5)};
  absl::Status refusal_;
  Handle write_request_;

  Search search_ = Search::kIdle;
  Instant next_search_ = Instant::Past();
  Handle search_request_;
  Alarm reconcile_;
};

}  // namespace sharder
