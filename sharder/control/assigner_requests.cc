// The Assigner's requests for single objects, and what becomes of an object after each outcome.
#include <algorithm>
#include <utility>

#include "sharder/base/backoff.h"
#include "sharder/control/assigner.h"
#include "sharder/kube/wire/metadata.h"
#include "sharder/protocol/decide.h"
#include "sharder/protocol/fence.h"
#include "sharder/protocol/patch.h"

namespace sharder {
namespace {

constexpr int kConflictsBeforeLabelTest = 2;
constexpr int kConflictsBeforeBackoff = 5;
constexpr int kFailuresBeforeRetryLane = 2;
constexpr size_t kMaxShelved = 10'000;
constexpr size_t kMaxRejectionsReported = 10;

// The server has said no, and will most likely say so again.
bool IsRejection(const absl::Status& status) {
  const int code = HttpCodeOf(status);
  return code >= 400 && code < 500 && code != 401 && code != 408 && code != 409 && code != 429;
}

WriteKind KindOf(Action action) {
  if (action == Action::kDrain) return WriteKind::kDrain;
  return action == Action::kMove ? WriteKind::kMovement : WriteKind::kAssignment;
}

}  // namespace

void Assigner::Send(Item& item, ApiRequest request, ApiCallback on_success) {
  request.target = site_.PathOf(item.id);
  const bool tests_labels = request.content_type == kJsonPatchType;
  item.busy = true;
  item.pending = site_.cluster.throttle.Call(
      std::move(request), [this, &item, tests_labels, was_stale = std::exchange(item.stale, false),
                           on_success = std::move(on_success)](absl::StatusOr<HttpResponse> reply) {
        item.busy = false;
        if (reply.ok()) return on_success(std::move(reply));
        const int code = HttpCodeOf(reply.status());
        if (code == 404) return TakeNewer(item) || item.stale ? queue_.Requeue(item) : Finish(item);
        item.stale = item.stale || was_stale;
        if (code == 409 || (code == 422 && tests_labels)) return OnConflict(item, reply.status());
        OnFailure(item, reply.status());
      });
}

void Assigner::Reread(Item& item) {
  const auto on_reply = [this, &item, sent = site_.env.Now()](absl::StatusOr<HttpResponse> reply) {
    absl::StatusOr<ObjectMeta> object = DecodeMetadata(std::move(reply));
    if (!object.ok()) {
      item.stale = true;
      return OnFailure(item, object.status());
    }
    if (ShardOf(site_.ring(), *object).empty()) item.unassigned_at = sent;
    // What the watch said meanwhile may be older, but then it has more to say.
    if (!TakeNewer(item)) Learn(item, *std::move(object));
    queue_.Requeue(item);
  };
  Send(item, {.accept = Accept::kMetadata}, on_reply);
}

void Assigner::Review(Item& item) {
  Send(item, {}, [this, &item](absl::StatusOr<HttpResponse> reply) {
    const absl::StatusOr<JsonDocument> whole = JsonDocument::Parse(std::move(reply->body));
    if (!whole.ok()) return OnFailure(item, whole.status());
    if (TakeNewer(item) || item.stale) return queue_.Requeue(item);
    Learn(item, ParseObjectMeta(whole->root()));
    const Decision decision = site_.DecideMain(item.id.resource, item.object);
    const bool running = membership_.MayBeRunning(decision.from);
    Act(item, site_.ring().handover().Review(decision, whole->root(), running), /*reviewed=*/true);
  });
}

void Assigner::Write(Item& item, const Decision& decision) {
  const RingView& ring = site_.ring();
  std::optional<std::string> testing_patch;
  if (item.conflicts >= kConflictsBeforeLabelTest && !ring.handover().reviews_writes()) {
    testing_patch = LabelTestingPatch(ring.keys(), item.object, decision);
  }
  ApiRequest request{.method = "PATCH",
                     .accept = Accept::kMetadata,
                     .content_type = testing_patch ? kJsonPatchType : kMergePatchType,
                     .body = testing_patch ? *std::move(testing_patch)
                                           : VersionedPatch(ring.keys(), item.object, decision),
                     .timeout = kWriteTimeout};
  if (decision.needs_fence) {
    request.precondition = [this, shard = decision.from] { return membership_.IsFenced(shard); };
  }
  if (decision.action == Action::kDrain) overwrites_.NoteDrained(item.object);
  Send(item, std::move(request),
       [this, &item, decision, asked = queue_.Tick()](absl::StatusOr<HttpResponse> reply) {
         absl::StatusOr<ObjectMeta> object = DecodeMetadata(std::move(reply));
         if (!object.ok()) return OnFailure(item, object.status());
         OnWritten(item, decision, *std::move(object), asked);
       });
}

void Assigner::OnWritten(Item& item, const Decision& decision, ObjectMeta object, uint64_t asked) {
  const RingView& ring = site_.ring();
  const std::string& ring_name = ring.spec().name;
  const GroupResource& resource = site_.resource(item.id.resource).name;
  Metrics& metrics = site_.env.metrics();
  if (decision.action != Action::kWithdraw) {
    metrics.CountWrite(KindOf(decision.action), ring_name, resource.group, resource.resource);
  }
  if (decision.action == Action::kAssign) {
    metrics.ObserveAssignment(ring_name, site_.env.Now() - item.first_seen);
    if (overwrites_.NoteAssigned(item.id, item.object, decision.to)) callbacks_.on_problem();
  }
  if (decision.needs_fence) membership_.NoteProgress(decision.from, site_.cluster.name());
  if (decision.action != Action::kDrain) {
    if (drains_.Has(item.id) || item.lane == Lane::kDrain) callbacks_.on_handed_over();
    drains_.End(item.id);
  }
  callbacks_.on_write({site_.env.WallTime(), ring_name, site_.cluster.name(), resource, item.id.ns,
                       item.id.name, decision});
  item.conflicts = 0;
  item.failures = 0;

  const bool main = site_.IsMain(item.id.resource);
  if (main) owners_.Wrote(item.id, object, asked);
  if (main && followers_.TakePassedOver(object)) callbacks_.on_owner_selected(object.ns);
  if (TakeNewer(item) || item.stale) {
    return queue_.Requeue(item, drains_.Has(item.id) ? Lane::kHandover : item.lane);
  }

  // The ring may have changed while the write was on its way, and a sweep may have passed it.
  if (main) {
    Learn(item, std::move(object));
    const Decision next = site_.DecideMain(item.id.resource, item.object);
    // Whatever took the label off again is not to be raced from here.
    if (next.writes() && next.action == decision.action && next.from == decision.from) {
      return OnFailure(item, absl::UnavailableError("an admission plugin undid the change"));
    }
    if (next.writes()) return queue_.Requeue(item, Lane::kDrain);
    return Act(item, next);
  }
  if (decision.to != site_.HomeOfChild(object) && !ring.spec().paused) {
    if (const auto owner = site_.OwnerOf(object)) {
      followers_.Add(*owner, item.id.resource, object, site_.env.Now());
    }
    callbacks_.on_misplaced();
  }
  Finish(item);
}

void Assigner::OnConflict(Item& item, const absl::Status& status) {
  if (!TakeNewer(item)) item.stale = true;
  if (++item.conflicts >= kConflictsBeforeBackoff) return OnFailure(item, status);
  // What left the watch has a live shard, or is gone. What the sweep found was never on it.
  if (item.removed && item.lane != Lane::kDrain) return Finish(item);
  queue_.Requeue(item);
}

void Assigner::OnFailure(Item& item, const absl::Status& status) {
  TakeNewer(item);
  if (item.removed) return Finish(item);
  item.conflicts = 0;
  const bool rejected = IsRejection(status);
  if (rejected) drains_.End(item.id);
  if (HttpCodeOf(status) == 403) callbacks_.on_refused(item.id.resource);
  if ((rejected || item.failures >= kFailuresBeforeRetryLane + 2) &&
      (rejections_.size() < kMaxRejectionsReported || rejections_.contains(item.id))) {
    rejections_[item.id] = Printable(Truncated(status.message(), 400));
    callbacks_.on_problem();
  }
  site_.env.log().Debug(
      "A request for an object failed",
      {{"ring", site_.ring().spec().name}, {"object", site_.Describe(item.id)}, {"error", status}});
  const Backoff backoff = rejected ? Backoff(absl::Seconds(1), absl::Minutes(1))
                                   : Backoff(absl::Milliseconds(100), absl::Seconds(15));
  const absl::Duration delay =
      std::max(backoff.Delay(site_.env, item.failures++), RetryAfterOf(status));
  Postpone(item, delay, item.failures > kFailuresBeforeRetryLane ? Lane::kRetry : item.lane);
}

// Catches up with what the watch said during a request. False if it showed no new version.
bool Assigner::TakeNewer(Item& item) {
  std::optional<ObjectMeta> newer = std::exchange(item.newer, std::nullopt);
  if (!newer || newer->resource_version == item.object.resource_version) return false;
  Learn(item, *std::move(newer));
  return true;
}

void Assigner::Postpone(Item& item, absl::Duration delay, Lane lane) {
  if (queue_.shelved() >= kMaxShelved) return Drop(item);
  Arrive(item);
  queue_.Shelve(item, nullptr);
  item.pending = site_.env.After(delay, [this, &item, lane] {
    queue_.Requeue(item, lane);
    site_.cluster.throttle.Wake();
  });
  callbacks_.on_room();
}

}  // namespace sharder
