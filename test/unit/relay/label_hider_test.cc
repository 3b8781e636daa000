#include "sharder/relay/edit/label_hider.h"

#include <protozero/pbf_writer.hpp>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sharder/kube/wire/codec.h"
#include "test/catch.h"
#include "test/unit/relay/relay_rig.h"

namespace sharder {
namespace {

using MakeHider = std::unique_ptr<LabelHider> (*)(ReplyShape, LabelHider::Listener);

// The result, which must not depend on how the bytes arrive, or the error.
std::string Hidden(MakeHider make, ReplyShape shape, absl::string_view reply) {
  std::vector<std::string> results;
  for (const size_t piece : {reply.size(), size_t{reply.size() > 10'000 ? 4096U : 1U}}) {
    const std::unique_ptr<LabelHider> hider = make(shape, [](const HiddenLabels&) {});
    std::string& out = results.emplace_back();
    for (size_t at = 0; at < reply.size(); at += piece) {
      const absl::Status status = hider->Take(reply.substr(at, piece), out);
      if (!status.ok()) return std::string(status.message());
    }
  }
  CHECK(results[0] == results[1]);
  return results[0];
}

std::string HiddenJson(ReplyShape shape, absl::string_view reply) {
  return Hidden(LabelHider::ForJson, shape, Spelt(reply));
}

std::string Wire(uint32_t field, const std::string& content) {
  std::string message;
  protozero::pbf_writer(message).add_bytes(field, content);
  return message;
}

std::string WireObject(const std::string& name, const Labels& labels) {
  std::string metadata = Wire(1, name) + Wire(6, "7");
  for (const auto& [key, value] : labels)
    metadata += Wire(11, Wire(1, Spelt(key)) + Wire(2, value));
  return Wire(1, metadata) + Wire(999, "unknown");
}

std::string Enveloped(const std::string& object) {
  return std::string("k8s\0", 4) + Wire(1, Wire(2, "Kind")) + Wire(2, object);
}

TEST_CASE("our labels are taken out of JSON, and all else stays byte for byte") {
  CHECK(
      HiddenJson(
          ReplyShape::kObject,
          R"({"n":1e999, "metadata": { "labels": {"SHARD":"a", "x" : "\u003c", "DRAIN":""} },"big":12345678901234567890123})") ==
      R"({"n":1e999, "metadata": { "labels": {"x" : "\u003c"} },"big":12345678901234567890123})");
  CHECK(
      HiddenJson(
          ReplyShape::kList,
          R"({"items":[{"metadata":{"labels":{"SHARD":"a"},"name":"x"}},{"metadata":{"name":"}\"{","labels":{"SHARD":"a"}}}]})") ==
      R"({"items":[{"metadata":{"name":"x"}},{"metadata":{"name":"}\"{"}}]})");
  CHECK(
      HiddenJson(ReplyShape::kWatch,
                 "{\"object\":{\"metadata\":{\"labels\":{\"SHARD\":\"a\"}}}}\n{\"object\":{"
                 "\"rows\":[{\"object\":{\"metadata\":{\"labels\":{\"SHARD\":\"a\"}}}}]}}\n") ==
      "{\"object\":{\"metadata\":{}}}\n{\"object\":{\"rows\":[{\"object\":{\"metadata\":{}}}]}}\n");
}

TEST_CASE("what only looks like an object's labels is left alone") {
  const std::string object = GENERATE(
      as<std::string>(), R"({"spec":{"template":{"metadata":{"labels":{"SHARD":"a"}}}}})",
      R"({"items":[{"metadata":{"labels":{"SHARD":"a"}}}],"object":{"metadata":{"labels":{"SHARD":"a"}}}})",
      R"({"metadata":{"annotations":{"SHARD":"a","labels":"{\"SHARD\":\"a\"}"},"labels":{}}})",
      R"({"metadata":{"labels":{"not-SHARD":"a"}},"metadatas":{"labels":{"SHARD":"a"}}})");
  CHECK(HiddenJson(ReplyShape::kObject, object) == Spelt(object));
}

TEST_CASE("our labels in protobuf become unknown fields of the same length") {
  const Labels labels = {{"SHARD", std::string(63, 'a')},
                         {"x", "1"},
                         {"DRAIN" + std::string(60, 'r'), std::string(63, 'm')}};
  const std::string list = Enveloped(Wire(1, Wire(2, "9")) + Wire(2, WireObject("one", labels)) +
                                     Wire(2, WireObject("two", {})));
  const std::string hidden = Hidden(LabelHider::ForProtobuf, ReplyShape::kList, list);
  CHECK(hidden.size() == list.size());
  CHECK_THAT(hidden, !Catch::Contains("sharding"));
  CHECK_THAT(hidden, Catch::EndsWith(Wire(999, "unknown") + Wire(2, WireObject("two", {}))));
  CHECK(DecodeList(hidden).value().objects.at(0).meta.labels == Labels{{"x", "1"}});

  const std::string event =
      Wire(1, "ADDED") + Wire(2, Wire(1, Enveloped(WireObject("one", {{"SHARD", "a"}}))));
  const std::string frame = std::string(3, '\0') + static_cast<char>(event.size()) + event;
  const std::string stream = Hidden(LabelHider::ForProtobuf, ReplyShape::kWatch, frame + frame);
  CHECK(DecodeEvent(Encoding::kProtobuf, stream.substr(frame.size() + 4))
            .value()
            .object.meta.labels.empty());
}

TEST_CASE("a reply that is malformed, or whose metadata is past the limit, is not passed on") {
  const std::string huge(kMaxMetadataBytes, ' ');
  CHECK_THAT(HiddenJson(ReplyShape::kObject, absl::StrCat(R"({"metadata":{)", huge)),
             Catch::Contains("8 MiB"));
  CHECK_THAT(HiddenJson(ReplyShape::kObject, "{}}"), Catch::Contains("not valid JSON"));
  CHECK_THAT(Hidden(LabelHider::ForProtobuf, ReplyShape::kObject, Enveloped(WireObject(huge, {}))),
             Catch::Contains("8 MiB"));
  CHECK_THAT(Hidden(LabelHider::ForProtobuf, ReplyShape::kObject, Enveloped("\x0a\x7f")),
             Catch::Contains("not valid protobuf"));
}

}  // namespace
}  // namespace sharder
