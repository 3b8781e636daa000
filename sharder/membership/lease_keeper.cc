#include "sharder/membership/lease_keeper.h"

#include <algorithm>
#include <utility>

#include "sharder/base/assert.h"
#include "sharder/protocol/fence.h"
#include "sharder/protocol/labels.h"

namespace sharder {
namespace {

constexpr absl::Duration kMaxWatchDelay = absl::Seconds(2);
constexpr absl::Duration kSearchInterval = absl::Seconds(30);

ApiRequest LeasePatch(std::string body) {
  return {.method = "PATCH", .content_type = kMergePatchType, .body = std::move(body)};
}

}  // namespace

LeaseKeeper::LeaseKeeper(ApiClient& client, LeaseView& view, const ObjectMeta& lease,
                         std::string ring, const Membership::Callbacks& callbacks)
    : client_(client),
      env_(client.env()),
      view_(view),
      key_(lease.ns, lease.name),
      uid_(lease.uid),
      ring_(std::move(ring)),
      callbacks_(callbacks),
      reconcile_(env_, [this] { Reconcile(); }) {}

void LeaseKeeper::Update(ShardState state) {
  if (std::exchange(state_, state) != state) next_relabel_ = Instant::Past();
  if (state == ShardState::kReady) fence_.OnShardReady();
  if (state != ShardState::kOrphaned) {
    search_ = Search::kIdle;
    search_request_.reset();
  }
  Reconcile();
}

void LeaseKeeper::RequestFence(const std::string& cluster) {
  if (fence_.Request(cluster, env_.Now())) reconcile_.RingSoon();
}

// The fence comes first, then the state label, then the deletion of an orphaned Lease.
void LeaseKeeper::Reconcile() {
  const auto found = view_.leases().find(key_);
  if (!view_.current() || found == view_.leases().end()) return;
  const Lease& lease = found->second.lease;
  if (!SettleLastWrite(lease)) return;
  const absl::Duration unchanged_for = view_.UnchangedFor(found->second);
  const Instant now = env_.Now();

  // The state can be a moment behind the view, and is not to be applied to a newer version.
  if (IsHeldByShard(lease) && !IsAvailable(state_)) return;
  if (state_ == ShardState::kUncertain) {
    if (IsHeldByShard(lease) && unchanged_for >= 2 * lease.spec.duration) TakeFence(lease);
    return;
  }
  if (fence_.HasRequests(now) && !IsAvailable(state_)) return TakeFence(lease);

  if (IsFence(lease)) {
    // Whichever sharder took it may be counting on all of it.
    const absl::Duration left = FenceDuration(lease) - unchanged_for;
    if (left <= absl::ZeroDuration()) {
      return Write(lease, LeasePatch(ReleaseFencePatch(lease, env_.WallTime())));
    }
    reconcile_.RingWithin(left);
  }
  const std::string* label = FindLabel(lease.meta.labels, kStateLabel);
  if (label == nullptr || *label != StateName(state_)) {
    if (now >= next_relabel_) {
      return Write(lease, LeasePatch(StateLabelPatch(lease, state_)), [this, written = state_] {
        if (written == state_) next_relabel_ = env_.Now() + kRepairInterval;
      });
    }
    reconcile_.RingBy(next_relabel_);
  }
  if (state_ == ShardState::kOrphaned && !IsFence(lease)) DeleteIfEmpty(lease);
}

bool LeaseKeeper::SettleLastWrite(const Lease& lease) {
  const Instant now = env_.Now();
  if (last_write_ == LastWrite::kInFlight) return false;
  if (last_write_ == LastWrite::kBackingOff && now < retry_at_) {
    reconcile_.RingBy(retry_at_);
    return false;
  }
  // A list ends the wait too, because an admission plugin can report a conflict where none is.
  if (last_write_ == LastWrite::kAwaitingWatch && lease.meta.resource_version == written_version_ &&
      !view_.IsConfirmed(replied_at_)) {
    if (now >= replied_at_ + kMaxWatchDelay) {  // The watch has gone silent.
      replied_at_ = now;
      view_.Relist();
    }
    reconcile_.RingBy(replied_at_ + kMaxWatchDelay);
    return false;
  }
  last_write_ = LastWrite::kSettled;
  return true;
}

void LeaseKeeper::TakeFence(const Lease& lease) {
  SHARDER_ASSERT(IsHeldByShard(lease) ? state_ == ShardState::kUncertain : !IsAvailable(state_));
  const absl::Duration duration = FenceDuration(lease);
  Write(lease, LeasePatch(TakeFencePatch(lease, env_.WallTime())),
        [this, sent = env_.Now(), duration, renewal = IsFence(lease)] {
          fence_.OnTaken(sent, duration);
          if (!renewal) {
            env_.metrics().CountFence(ring_);
            env_.log().Info("Fenced a shard", {{"ring", ring_},
                                               {"shard", key_.second},
                                               {"duration", absl::FormatDuration(duration)}});
          }
          callbacks_.on_fenced();
        });
}

void LeaseKeeper::DeleteIfEmpty(const Lease& lease) {
  SHARDER_ASSERT(!IsHeldByShard(lease) && !IsFence(lease));
  if (search_ == Search::kRunning) return;
  if (search_ == Search::kFoundNone) {
    search_ = Search::kIdle;
    return Write(lease, {.method = "DELETE", .body = DeleteLeaseOptions(lease)}, [this] {
      env_.log().Info("Deleted an orphaned Lease", {{"ring", ring_}, {"shard", key_.second}});
    });
  }
  if (env_.Now() < next_search_) return reconcile_.RingBy(next_search_);
  search_ = Search::kRunning;
  search_request_ = callbacks_.has_objects(key_.second, [this](bool has_objects) {
    SHARDER_ASSERT(search_ == Search::kRunning && state_ == ShardState::kOrphaned);
    search_ = has_objects ? Search::kIdle : Search::kFoundNone;
    next_search_ = env_.Now() + kSearchInterval;
    reconcile_.RingSoon();
    search_request_.reset();
  });
}

void LeaseKeeper::Write(const Lease& lease, ApiRequest request, std::function<void()> on_success) {
  SHARDER_ASSERT(last_write_ == LastWrite::kSettled && view_.current());
  last_write_ = LastWrite::kInFlight;
  written_version_ = lease.meta.resource_version;
  request.target = LeaseResource().Path(key_.first, key_.second);
  request.timeout = kWriteTimeout;
  write_request_ = client_.Call(std::move(request),
                                [this, on_success = std::move(on_success)](const auto& reply) {
                                  OnReply(reply.status());
                                  if (reply.ok()) on_success();
                                });
}

void LeaseKeeper::OnReply(const absl::Status& status) {
  SHARDER_ASSERT(last_write_ == LastWrite::kInFlight);
  write_request_.reset();
  reconcile_.RingSoon();
  const absl::Status refusal = absl::IsPermissionDenied(status) ? status : absl::OkStatus();
  if (std::exchange(refusal_, refusal).ok() != refusal.ok()) callbacks_.on_change();
  if (status.ok() || absl::IsAborted(status) || absl::IsNotFound(status)) {
    last_write_ = LastWrite::kAwaitingWatch;
    replied_at_ = env_.Now();
    return backoff_.Reset();
  }
  env_.log().Warning("Cannot write a shard's Lease",
                     {{"ring", ring_}, {"shard", key_.second}, {"error", status}});
  last_write_ = LastWrite::kBackingOff;
  retry_at_ = env_.Now() + std::max(backoff_.Next(env_), RetryAfterOf(status));
  // If the server is out of reach, the view must learn that it is behind.
  if (HttpCodeOf(status) == 0) view_.Relist();
}

}  // namespace sharder
