#include "sharder/shard/acknowledgement.h"

#include <algorithm>
#include <utility>

#include "sharder/base/backoff.h"
#include "sharder/kube/pager.h"
#include "sharder/kube/wire/codec.h"
#include "sharder/protocol/patch.h"

namespace sharder {
namespace {

// With the pauses between them, enough for a Service to stop calling this shard's own webhook.
constexpr int kMaxFailures = 6;
constexpr int kConflictsBeforeMarking = 2;
// As for the sharder's moves, nothing is assumed to commit this long after it was given up.
constexpr absl::Duration kDoubtLasts = absl::Minutes(1);

bool HasLabel(const ObjectMeta& object, const std::string& key, const std::string& value) {
  const std::string* found = FindLabel(object.labels, key);
  return found != nullptr && *found == value;
}

}  // namespace

Acknowledgement::Acknowledgement(ApiClient& client, const ShardScope& scope, std::string path,
                                 ObjectMeta object, Callback done)
    : client_(client),
      scope_(scope),
      path_(std::move(path)),
      object_(std::move(object)),
      done_(std::move(done)) {
  Write();
}

// An object that is written faster than our round trip is marked first, as the sharder does it.
void Acknowledgement::Write() {
  const LabelKeys& keys = scope_.keys;
  ApiRequest request{.method = "PATCH",
                     .target = path_,
                     .accept = Accept::kMetadata,
                     .content_type = kJsonPatchType,
                     .timeout = kSlowWriteTimeout};
  const bool marked = !mark_.empty() && HasLabel(object_, keys.drain, mark_);
  const bool marking = !marked && conflicts_ >= kConflictsBeforeMarking;
  if (marked) {
    request.body = MarkTestingAcknowledgement(keys, object_);
  } else if (marking) {
    request.body = MarkingPatch(keys, object_, client_.env().Random());
  } else {
    request.content_type = kMergePatchType;
    request.body = VersionedAcknowledgement(keys, object_);
  }
  step_ = client_.Call(std::move(request), [this, marking](absl::StatusOr<HttpResponse> reply) {
    OnWritten(DecodeMetadata(std::move(reply)), marking);
  });
}

void Acknowledgement::OnWritten(absl::StatusOr<ObjectMeta> reply, bool marking) {
  if (absl::IsNotFound(reply.status())) return Finish("");
  if (reply.ok()) {
    const std::string* drain = FindLabel(reply->labels, scope_.keys.drain);
    if (drain == nullptr) return Finish(reply->resource_version);
    if (marking && IsMarked(scope_.keys, *reply)) {
      mark_ = *drain;
      object_ = *std::move(reply);
      return Write();
    }
    reply = absl::FailedPreconditionError("an admission webhook or policy undoes the patch");
  }
  last_error_ = reply.status();
  if (absl::IsAborted(last_error_) && conflicts_++ < kConflictsBeforeMarking) {
    return ReadAfter(absl::ZeroDuration());
  }
  // A late mark is only another drain.
  if (!marking && !absl::IsFailedPrecondition(last_error_) && MayTakeEffect(last_error_)) {
    in_doubt_until_ = client_.env().Now() + kDoubtLasts;
  }
  const Backoff backoff(absl::Milliseconds(100), absl::Seconds(2));
  ReadAfter(std::max(backoff.Delay(client_.env(), failures_++), RetryAfterOf(last_error_)));
}

void Acknowledgement::ReadAfter(absl::Duration delay) {
  step_ = client_.env().After(delay, [this] {
    step_ = client_.Call({.target = path_, .accept = Accept::kMetadata},
                         [this, now = client_.env().Now()](absl::StatusOr<HttpResponse> reply) {
                           OnRead(DecodeMetadata(std::move(reply)), now);
                         });
  });
}

void Acknowledgement::OnRead(absl::StatusOr<ObjectMeta> reply, Instant asked_at) {
  if (absl::IsNotFound(reply.status())) return Finish("");
  if (!reply.ok()) {
    last_error_ = reply.status();
    ++failures_;
  } else if (HasLabel(*reply, scope_.keys.shard, scope_.shard) &&
             FindLabel(reply->labels, scope_.keys.drain) != nullptr) {
    object_ = *std::move(reply);
    if (failures_ < kMaxFailures) return Write();
  } else {
    return Finish(reply->resource_version);
  }
  if (failures_ >= kMaxFailures && asked_at >= in_doubt_until_) return Finish(last_error_);
  client_.env().log().Warning("The controller waits for the outcome of an acknowledgement",
                              {{"object", path_}, {"error", last_error_}});
  ReadAfter(std::max(absl::Seconds(1), RetryAfterOf(last_error_)));
}

void Acknowledgement::Finish(absl::StatusOr<std::string> outcome) {
  step_.reset();
  std::exchange(done_, nullptr)(std::move(outcome));
}

}  // namespace sharder
