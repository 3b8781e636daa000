#include "sharder/membership/fencer.h"

#include <algorithm>

#include "sharder/protocol/fence.h"
#include "sharder/protocol/labels.h"

namespace sharder {
namespace {

constexpr absl::Duration kRenewAhead = absl::Seconds(2);
constexpr absl::Duration kDemandLifetime = absl::Seconds(2);
// Long enough for a waiting shard to try for its Lease twice.
constexpr absl::Duration kRestBetweenFences = absl::Seconds(10);
constexpr absl::Duration kMaxWatchDelay = absl::Seconds(2);
constexpr absl::Duration kSearchInterval = absl::Seconds(30);
// A second sharder may judge a Lease differently for a while. The two must not race over its label.
constexpr absl::Duration kRelabelInterval = absl::Seconds(10);

}  // namespace

Fencer::Fencer(ApiClient& client, LeaseView& view, const ObjectMeta& lease, std::string ring,
               const Membership::Callbacks& callbacks)
    : client_(client),
      env_(client.env()),
      view_(view),
      key_(lease.ns, lease.name),
      uid_(lease.uid),
      ring_(std::move(ring)),
      callbacks_(callbacks),
      step_(env_, [this] { Step(); }) {}

void Fencer::Update(ShardState state) {
  if (std::exchange(state_, state) != state) relabel_at_ = Instant::Past();
  if (state == ShardState::kReady) {
    demands_.clear();
    in_vain_.clear();
  }
  if (state != ShardState::kOrphaned) {
    search_.reset();
    found_empty_ = false;
  }
  Step();
}

void Fencer::Demand(const std::string& cluster) {
  const Instant now = env_.Now();
  if (now < window_end_ - kRenewAhead) return;
  // Moves that keep failing must not keep the shard down: it gets a turn between their fences.
  if (in_vain_.contains(cluster) && now < fence_end_ + kRestBetweenFences) return;
  demands_[cluster] = now;
  step_.RingSoon();
}

void Fencer::Step() {
  const auto found = view_.leases().find(key_);
  if (write_ != nullptr || !view_.current() || found == view_.leases().end()) return;
  const Lease& lease = found->second.lease;
  const absl::Duration unchanged_for = view_.UnchangedFor(found->second);
  const Instant now = env_.Now();
  if (now < retry_at_) return step_.RingBy(retry_at_);
  // Not every conflict means a newer version: an admission plugin can report one too.
  if (view_.IsConfirmed(spent_at_)) spent_version_.clear();
  if (lease.meta.resource_version == spent_version_) {
    // We know of a newer version. If the watch does not bring it, the watch has gone silent.
    if (now >= spent_at_ + kMaxWatchDelay) {
      spent_at_ = now;
      view_.Relist();
    }
    return step_.RingBy(spent_at_ + kMaxWatchDelay);
  }

  // The verdict can be a moment behind the view, and is not to be applied to a newer version.
  const bool held = lease.spec.holder == lease.meta.name;
  if (held && !IsAvailable(state_)) return;
  if (state_ == ShardState::kUncertain) {
    if (held && unchanged_for >= 2 * lease.spec.duration) TakeFence(lease);
    return;
  }
  std::erase_if(demands_, [&](const auto& entry) { return now - entry.second > kDemandLifetime; });
  if (!IsAvailable(state_) && !demands_.empty()) return TakeFence(lease);

  if (lease.spec.holder == kFenceHolder) {
    const absl::Duration left = FenceDuration(lease) - unchanged_for;
    if (left <= absl::ZeroDuration()) {
      return Write(lease, {.body = ReleaseFencePatch(lease, env_.WallTime())});
    }
    step_.RingWithin(left);
  }
  const std::string* label = FindLabel(lease.meta.labels, kStateLabel);
  if (label == nullptr || *label != StateName(state_)) {
    if (now >= relabel_at_) {
      return Write(lease, {.body = StateLabelPatch(lease, state_)}, [this, state = state_] {
        if (state == state_) relabel_at_ = env_.Now() + kRelabelInterval;
      });
    }
    step_.RingBy(relabel_at_);
  }
  if (state_ == ShardState::kOrphaned && lease.spec.holder != kFenceHolder) DeleteIfEmpty(lease);
}

void Fencer::TakeFence(const Lease& lease) {
  const absl::Duration duration = FenceDuration(lease);
  const bool renewal = lease.spec.holder == kFenceHolder;
  Write(lease, {.body = TakeFencePatch(lease, env_.WallTime())},
        [this, sent = env_.Now(), duration, renewal] {
          window_end_ = FenceWindowEnd(sent, duration);
          fence_end_ = sent + duration;
          for (const auto& [cluster, asked] : demands_) in_vain_.insert(cluster);
          demands_.clear();
          if (!renewal) {
            env_.metrics().CountFence(ring_);
            env_.log().Info("Fenced a shard", {{"ring", ring_},
                                               {"shard", key_.second},
                                               {"duration", absl::FormatDuration(duration)}});
          }
          callbacks_.on_fenced();
        });
}

void Fencer::DeleteIfEmpty(const Lease& lease) {
  if (std::exchange(found_empty_, false)) {
    return Write(lease, {.method = "DELETE", .body = DeleteLeaseOptions(lease)}, [this] {
      env_.log().Info("Deleted an orphaned Lease", {{"ring", ring_}, {"shard", key_.second}});
    });
  }
  if (search_ != nullptr) return;
  if (env_.Now() < next_search_) return step_.RingBy(next_search_);
  search_ = callbacks_.has_objects(key_.second, [this](bool has_objects) {
    found_empty_ = !has_objects;
    next_search_ = env_.Now() + kSearchInterval;
    step_.RingSoon();
    search_.reset();
  });
}

void Fencer::Write(const Lease& lease, ApiRequest request, std::function<void()> on_success) {
  if (request.method != "DELETE") {
    request.method = "PATCH";
    request.content_type = kMergePatchType;
  }
  request.target = LeaseResource().Path(key_.first, key_.second);
  request.timeout = kWriteTimeout;
  write_ = client_.Call(std::move(request), [this, version = lease.meta.resource_version,
                                             on_success = std::move(on_success)](
                                                const absl::StatusOr<HttpResponse>& reply) {
    write_.reset();
    step_.RingSoon();
    const absl::Status& status = reply.status();
    const absl::Status refusal = absl::IsPermissionDenied(status) ? status : absl::OkStatus();
    if (std::exchange(refusal_, refusal).ok() != refusal.ok()) callbacks_.on_change();
    if (status.ok() || absl::IsAborted(status) || absl::IsNotFound(status)) {
      spent_version_ = version;
      spent_at_ = env_.Now();
      backoff_.Reset();
      if (status.ok() && on_success) on_success();
      return;
    }
    env_.log().Warning("Cannot write a shard's Lease",
                       {{"ring", ring_}, {"shard", key_.second}, {"error", status}});
    retry_at_ = env_.Now() + std::max(backoff_.Next(env_), RetryAfterOf(status));
    // If the server is out of reach, the view must learn that it is behind.
    if (HttpCodeOf(status) == 0) view_.Relist();
  });
}

}  // namespace sharder
