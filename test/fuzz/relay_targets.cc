// The targets for what sharder-run's relay and `sharderctl inject` parse.
#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"
#include "sharder/inject/manifests.h"
#include "sharder/relay/rules/filter.h"
#include "sharder/relay/rules/own_elections.h"
#include "test/fuzz/targets.h"
#include "test/unit/relay/relay_rig.h"

namespace sharder::fuzz {
namespace {

std::optional<HttpMessage> ReadInPieces(MessageReader::Kind kind, absl::string_view input,
                                        size_t piece) {
  MessageReader reader(kind);
  std::string buffer;
  for (size_t at = 0; at < input.size() && !reader.done(); at += piece) {
    absl::StrAppend(&buffer, input.substr(at, piece));
    if (!reader.Take(buffer).ok()) return std::nullopt;
  }
  if (!reader.done() && !reader.TakeEnd().ok()) return std::nullopt;
  const std::string lines = reader.message().EndToEndHeaders();
  Expect(!absl::StrContains(lines, "\r\n\r\n"), "no header can end the head");
  return reader.message();
}

std::optional<std::string> HideInPieces(bool protobuf, ReplyShape shape, absl::string_view input,
                                        size_t piece) {
  bool any = false;
  const auto hider = (protobuf ? LabelHider::ForProtobuf : LabelHider::ForJson)(
      shape, [&](const HiddenLabels&) { any = true; });
  std::string out;
  for (size_t at = 0; at < input.size(); at += piece) {
    if (!hider->Take(input.substr(at, piece), out).ok()) return std::nullopt;
  }
  Expect(any || absl::StartsWith(input, out), "what has none of our labels passes as it is");
  Expect(out.size() <= input.size(), "nothing is added");
  return out;
}

}  // namespace

bool FuzzRelayedRequest(absl::string_view input) {
  std::optional<HttpMessage> request = ReadInPieces(MessageReader::Kind::kRequest, input, 7);
  if (!request) return false;
  absl::StatusOr<ApiTarget> target = ApiTarget::Parse(request->target);
  if (!target.ok()) return false;
  OwnElections elections({});
  if (const auto lock = elections.LockOf(*target, *request))
    return elections.Answer(*lock, *request).code < 400;

  const ShardScope scope = WebScope();
  const Treatment treatment = FilterRequest(scope, *target, *request);
  if (treatment.reply != ReplyShape::kObject) {
    const std::string selector =
        ApiTarget::Parse(request->target).value().Parameter("labelSelector").value_or("");
    Expect(absl::StartsWith(selector + ",", scope.keys.shard + "=a,"), "a collection is filtered");
  }
  if (!treatment.resource || !treatment.write) return true;
  static const PlainVersions versions("", "");
  const ObjectMeta current{
      .uid = "u", .resource_version = "8", .labels = {{scope.keys.shard, "b"}}};
  const auto kept =
      KeepLabels(scope, versions, {*treatment.resource, *treatment.write, request->body}, &current);
  Expect(!kept.ok() || !kept->needs_current, "one read is enough");
  return kept.ok();
}

bool FuzzRelayedReply(absl::string_view input) {
  return ReadInPieces(MessageReader::Kind::kReply, input, 7).has_value();
}

bool FuzzRelayedBody(absl::string_view input) {
  bool edited = false;
  for (const bool protobuf : {false, true}) {
    for (const ReplyShape shape : {ReplyShape::kObject, ReplyShape::kList, ReplyShape::kWatch}) {
      const std::optional<std::string> out =
          HideInPieces(protobuf, shape, input, std::max<size_t>(input.size(), 1));
      Expect(HideInPieces(protobuf, shape, input, 1) == out,
             "how bytes arrive makes no difference");
      edited |= out && *out != input;
    }
  }
  return edited;
}

bool FuzzManifests(absl::string_view input) {
  const InjectOptions options{
      .ring = "web", .entrypoint = {"/app"}, .default_image = "sharder", .ns = "shop"};
  UninjectManifests(input, "").IgnoreError();
  const absl::StatusOr<EditedManifests> injected = InjectManifests(input, "", options);
  if (injected.ok()) UninjectManifests(injected->text, "").IgnoreError();
  return injected.ok();
}

}  // namespace sharder::fuzz
