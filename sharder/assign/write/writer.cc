#include "sharder/assign/write/writer.h"

#include <optional>
#include <string>
#include <utility>

#include "sharder/base/assert.h"
#include "sharder/kube/wire/codec.h"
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
  ApiRequest request = MakePatch(item, decision);
  const bool tests_labels = request.content_type == kJsonPatchType;
  if (decision.action == Action::kDrain) overwrites_.NoteDrained(item.object());
  queue_.Send(item, std::move(request),
              [this, &item, decision, tests_labels, asked = queue_.Tick(),
               done = std::move(done)](absl::StatusOr<HttpResponse> reply) {
                absl::StatusOr<ObjectMeta> object = DecodeMetadata(std::move(reply));
                if (!object.ok()) return done(ErrorReply(object.status(), tests_labels));
                Record(item, decision);
                done({.object = *std::move(object), .asked = asked});
              });
}

ApiRequest Writer::MakePatch(const Item& item, const Decision& decision) const {
  const LabelKeys& keys = context_.ring().keys();
  std::optional<std::string> testing_patch;
  if (item.conflicts >= kConflictsBeforeLabelTest) {
    testing_patch = LabelTestingPatch(keys, item.object(), decision);
  }
  ApiRequest request{.method = "PATCH",
                     .target = context_.site().PathOf(item.id()),
                     .accept = Accept::kMetadata,
                     .content_type = testing_patch ? kJsonPatchType : kMergePatchType,
                     .body = testing_patch ? *std::move(testing_patch)
                                           : VersionedPatch(keys, item.object(), decision),
                     .timeout = kWriteTimeout};
  if (decision.needs_fence) {
    request.precondition = [this, shard = decision.from] { return membership_.IsFenced(shard); };
  }
  return request;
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
    overwrites_.NoteAssigned(id, item.object(), decision.to);
  }
  if (decision.needs_fence) membership_.NoteProgress(decision.from, site.cluster);
  context_.listener.OnWrite(
      {env.WallTime(), ring, site.cluster, resource, id.ns, id.name, decision});
}

}  // namespace sharder
