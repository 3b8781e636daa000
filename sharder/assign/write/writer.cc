#include "sharder/assign/write/writer.h"

#include <optional>
#include <string>
#include <utility>

#include "sharder/base/assert.h"
#include "sharder/kube/wire/codec.h"
#include "sharder/protocol/decide.h"
#include "sharder/protocol/fence.h"
#include "sharder/protocol/patch.h"

namespace sharder {
namespace {

constexpr int kConflictsBeforeLabelTest = 2;

ObjectReply ErrorReply(const absl::Status& status, bool tests_labels = false) {
  using Outcome = ObjectReply::Outcome;
  const int code = HttpCodeOf(status);
  if (code == 404) return {Outcome::kNotFound, status};
  if (code == 409 || (code == 422 && tests_labels)) return {Outcome::kConflict, status};
  return {Outcome::kFailed, status};
}

WriteKind KindOf(Action action) {
  if (action == Action::kDrain) return WriteKind::kDrain;
  return action == Action::kMove ? WriteKind::kMovement : WriteKind::kAssignment;
}

}  // namespace

void Writer::Read(Item& item, Callback done) {
  queue_.Send(item, {.target = context_.site().PathOf(item.id()), .accept = Accept::kMetadata},
              [this, &item, done = std::move(done)](absl::StatusOr<HttpResponse> reply) {
                if (!reply.ok()) return done(ErrorReply(reply.status()));
                absl::StatusOr<ObjectMeta> object = DecodeMetadata(std::move(reply));
                if (object.ok()) return done({.object = *std::move(object)});
                queue_.MarkStale(item);
                done(ErrorReply(object.status()));
              });
}

void Writer::ReadWhole(Item& item, Callback done) {
  queue_.Send(item, {.target = context_.site().PathOf(item.id())},
              [done = std::move(done)](absl::StatusOr<HttpResponse> reply) {
                if (!reply.ok()) return done(ErrorReply(reply.status()));
                const auto whole = JsonDocument::Parse(std::move(reply->body));
                if (!whole.ok()) return done(ErrorReply(whole.status()));
                done({.object = ParseObjectMeta(whole->root()), .whole = whole->root()});
              });
}

void Writer::Patch(Item& item, const Decision& decision, Callback done) {
  SHARDER_ASSERT(decision.writes() && decision.review != ReviewState::kPending && !item.stale());
  const LabelKeys& keys = context_.ring().keys();
  // Nobody reconciles a child, and a shard that acknowledges nothing does not know the drain label.
  const bool needs_mark = decision.action == Action::kMove &&
                          context_.site().IsMain(item.id().resource) &&
                          decision.review == ReviewState::kNotNeeded;
  const bool marked = needs_mark && IsMarked(keys, item.object());
  if (item.conflicts < kConflictsBeforeLabelTest && !marked) {
    return Send(item, decision, std::nullopt, std::move(done));
  }
  if (needs_mark && !marked) return MarkAndMove(item, decision, std::move(done));
  Send(item, decision, LabelTestingPatch(keys, item.object(), decision), std::move(done));
}

void Writer::MarkAndMove(Item& item, const Decision& decision, Callback done) {
  const LabelKeys keys = context_.ring().keys();
  queue_.Send(
      item,
      MakeRequest(item, kJsonPatchType, MarkingPatch(keys, item.object(), context_.env.Random())),
      [this, &item, decision, keys, sent = context_.env.Now(),
       done = std::move(done)](absl::StatusOr<HttpResponse> reply) {
        NotePace(item, sent, reply.status());
        const absl::StatusOr<ObjectMeta> object = DecodeMetadata(std::move(reply));
        if (!object.ok()) return done(ErrorReply(object.status(), /*tests_labels=*/true));
        if (!IsMarked(keys, *object) || ShardOf(context_.ring(), *object) != decision.from) {
          return done(ErrorReply(absl::UnavailableError("an admission plugin undid the change")));
        }
        queue_.CatchUp(item);
        Send(item, decision, LabelTestingPatch(keys, *object, decision), done);
      });
}

void Writer::Send(Item& item, const Decision& decision, std::optional<std::string> testing_patch,
                  Callback done) {
  const LabelKeys& keys = context_.ring().keys();
  const bool tests_labels = testing_patch.has_value();
  ApiRequest request = tests_labels ? MakeRequest(item, kJsonPatchType, *std::move(testing_patch))
                                    : MakeRequest(item, kMergePatchType,
                                                  VersionedPatch(keys, item.object(), decision));
  std::optional<FencedMove> move;
  if (decision.needs_fence) {
    move = {decision.from, keys.shard, context_.site().cluster, request.target,
            context_.client.shared_from_this()};
    request.precondition = [this, shard = decision.from] { return membership_.IsFenced(shard); };
    if (const std::optional<WriteLimits> limits = membership_.BeginMove(*move)) {
      request.send_by = limits->send_by;
      request.timeout = limits->timeout;
    }
  }
  queue_.Send(
      item, std::move(request),
      [this, &item, decision, move = std::move(move), tests_labels, asked = queue_.Tick(),
       sent = context_.env.Now(), done = std::move(done)](absl::StatusOr<HttpResponse> reply) {
        const bool timed_out = NotePace(item, sent, reply.status());
        absl::StatusOr<ObjectMeta> object = DecodeMetadata(std::move(reply));
        if (move) membership_.EndMove(*move, object.status(), timed_out);
        if (!object.ok()) return done(ErrorReply(object.status(), tests_labels));
        Record(item, decision);
        done({.object = *std::move(object), .asked = asked});
      });
}

ApiRequest Writer::MakeRequest(const Item& item, absl::string_view content_type,
                               std::string body) const {
  const bool slow = item.failures > 0 || slow_resources_.contains(item.id().resource);
  const WritePace& pace = slow ? kSlowPace : kQuickPace;
  return {.method = "PATCH",
          .target = context_.site().PathOf(item.id()),
          .accept = Accept::kMetadata,
          .content_type = content_type,
          .body = std::move(body),
          .timeout = pace.timeout,
          .send_by = context_.env.Now() + pace.to_connect};
}

bool Writer::NotePace(const Item& item, Instant sent, const absl::Status& status) {
  if (context_.env.Now() - sent < kSlowAfter) {
    if (status.ok()) slow_resources_.erase(item.id().resource);
    return false;
  }
  slow_resources_.insert(item.id().resource);
  return absl::IsDeadlineExceeded(status) || HttpCodeOf(status) >= 500;
}

void Writer::Record(const Item& item, const Decision& decision) {
  const Site& site = context_.site();
  const ObjectId& id = item.id();
  const std::string& ring = site.ring().spec().name;
  const GroupResource& resource = site.resources[id.resource].spec.name;
  Env& env = context_.env;
  if (decision.action != Action::kWithdraw) {
    env.metrics().CountWrite(KindOf(decision.action), ring, resource.group, resource.resource);
  }
  if (decision.action == Action::kAssign) {
    env.metrics().ObserveAssignment(ring, env.Now() - item.first_seen());
  }
  if (decision.needs_fence) membership_.NoteProgress(decision.from, site.cluster);
  context_.listener.OnWrite(
      {env.WallTime(), ring, site.cluster, resource, id.ns, id.name, decision});
}

}  // namespace sharder
