#include "sharder/membership/lease_writer.h"

#include <algorithm>
#include <utility>

#include "sharder/base/assert.h"
#include "sharder/protocol/fence.h"

namespace sharder {
namespace {

constexpr absl::Duration kMaxWatchDelay = absl::Seconds(2);
// One time-out is more likely a dead connection than a slow server.
constexpr int kTimeoutsToSlow = 2;
constexpr int kLeaseFailuresToReport = 3;

}  // namespace

LeaseWriter::LeaseWriter(LeaseContext& context, std::function<void()> decide)
    : context_(context),
      env_(context.client.env()),
      decide_(std::move(decide)),
      wake_(env_, decide_) {}

bool LeaseWriter::IsReadyFor(const Lease& lease) {
  const Instant now = env_.Now();
  if (last_write_ == LastWrite::kInFlight) return false;
  if (last_write_ == LastWrite::kBackingOff && now < retry_at_) {
    wake_.RingBy(retry_at_);
    return false;
  }
  // A list ends the wait too, because an admission plugin can report a conflict where none is.
  if (last_write_ == LastWrite::kAwaitingWatch && lease.meta.resource_version == written_version_ &&
      !context_.view.IsConfirmed(replied_at_)) {
    if (now >= replied_at_ + kMaxWatchDelay) {  // The watch has gone silent.
      replied_at_ = now;
      context_.view.Relist();
    }
    wake_.RingBy(replied_at_ + kMaxWatchDelay);
    return false;
  }
  last_write_ = LastWrite::kSettled;
  return true;
}

bool LeaseWriter::Write(Purpose purpose, const Lease& lease, ApiRequest request,
                        std::function<void()> on_success) {
  SHARDER_ASSERT(last_write_ != LastWrite::kInFlight);
  if (std::exchange(purpose_, purpose) != purpose || turn_ == nullptr) {
    has_turn_ = false;
    turn_ = (purpose == Purpose::kFence ? context_.fences : context_.upkeep).Await([this] {
      has_turn_ = true;
      decide_();
      if (has_turn_ && last_write_ != LastWrite::kInFlight) EndTurn();
    });
  }
  if (!has_turn_) return false;

  last_write_ = LastWrite::kInFlight;
  name_ = lease.meta.name;
  written_version_ = lease.meta.resource_version;
  request.target = LeaseResource().Path(lease.meta.ns, lease.meta.name);
  request.timeout = slow_ ? kSlowWriteTimeout : kWriteTimeout;
  request_ = context_.client.Call(
      std::move(request), [this, sent = env_.Now(),
                           on_success = std::move(on_success)](absl::StatusOr<HttpResponse> reply) {
        const bool ok = reply.ok();
        OnReply(std::move(reply), env_.Now() - sent);
        if (ok && on_success) on_success();
      });
  return true;
}

void LeaseWriter::Rest() {
  failures_ = 0;
  SetFailure(absl::OkStatus());
}

void LeaseWriter::OnReply(absl::StatusOr<HttpResponse> reply, absl::Duration elapsed) {
  SHARDER_ASSERT(last_write_ == LastWrite::kInFlight);
  const absl::Status status = reply.status();
  request_.reset();
  EndTurn();
  wake_.RingSoon();

  const bool took_long = elapsed >= kSlowAfter;
  timeouts_ = took_long && !status.ok() ? timeouts_ + 1 : 0;
  slow_ = took_long && (slow_ || timeouts_ >= kTimeoutsToSlow);

  const bool replaced = status.ok() || absl::IsAborted(status) || absl::IsNotFound(status);
  // A label often loses the race with the shard's renewal. A fence has no such rival.
  if (status.ok() || (replaced && purpose_ == Purpose::kUpkeep)) {
    Rest();
  } else if (++failures_ >= kLeaseFailuresToReport || absl::IsPermissionDenied(status)) {
    SetFailure(status);
  }

  if (replaced) {
    own_fence_.reset();
    if (const auto written = DecodeJson(std::move(reply)); written.ok()) {
      Lease lease = ParseLease(written->root());
      if (purpose_ == Purpose::kFence && IsFence(lease)) own_fence_ = std::move(lease);
    }
    last_write_ = LastWrite::kAwaitingWatch;
    replied_at_ = env_.Now();
    return backoff_.Reset();
  }
  env_.log().Warning("Cannot write a shard's Lease",
                     {{"ring", context_.ring}, {"shard", name_}, {"error", status}});
  last_write_ = LastWrite::kBackingOff;
  retry_at_ = env_.Now() + std::max(backoff_.Next(env_), RetryAfterOf(status));
  // If the server is out of reach, the view must learn that it is behind.
  if (HttpCodeOf(status) == 0) context_.view.Relist();
}

void LeaseWriter::SetFailure(absl::Status failure) {
  if (std::exchange(failure_, std::move(failure)).code() != failure_.code()) {
    context_.callbacks.on_change();
  }
}

void LeaseWriter::EndTurn() {
  has_turn_ = false;
  turn_.reset();
}

}  // namespace sharder
