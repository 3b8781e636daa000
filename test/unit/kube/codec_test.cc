#include "sharder/kube/wire/codec.h"

#include <protozero/pbf_writer.hpp>

#include "absl/strings/str_cat.h"
#include "sharder/kube/wire/framer.h"
#include "test/catch.h"

namespace sharder {
namespace {

std::string Field(uint32_t number, const std::string& bytes) {
  std::string message;
  protozero::pbf_writer(message).add_bytes(number, bytes);
  return message;
}
std::string Field(uint32_t number, int64_t value) {
  std::string message;
  protozero::pbf_writer(message).add_int64(number, value);
  return message;
}
std::string Body(const std::string& kind, const std::string& object) {
  return std::string("k8s\0", 4) + Field(1, Field(2, kind)) + Field(2, object);
}
std::string WithLength(const std::string& message) {
  std::string frame;
  for (const int shift : {24, 16, 8, 0}) frame += static_cast<char>(message.size() >> shift);
  return frame + message;
}
std::string ManagerEntry(const std::string& name, int64_t time, const std::string& subresource) {
  return Field(17, Field(1, name) + Field(4, Field(1, time)) + Field(8, subresource));
}

const std::string kProtobufPod =
    Field(1, Field(1, "web") + Field(3, "shop") + Field(5, "u-1") + Field(6, "7") + Field(7, 3) +
                 Field(9, Field(1, 5)) + Field(11, Field(1, "app") + Field(2, "web")) +
                 Field(12, Field(1, "note") + Field(2, "secret")) +
                 Field(13, Field(1, "Bystander") + Field(3, "b") + Field(6, 0)) +
                 Field(13, Field(1, "ReplicaSet") + Field(3, "rs") + Field(4, "u-2") +
                               Field(5, "apps/v1") + Field(6, 1)) +
                 ManagerEntry("argo", 2, "") + ManagerEntry("helm", 1, "") +
                 ManagerEntry("sharder", 3, "") + ManagerEntry("kubelet", 4, "status"));

const std::string kJsonPod = R"({"metadata": {
  "name": "web", "namespace": "shop", "uid": "u-1", "resourceVersion": "7",
  "deletionTimestamp": "1970-01-01T00:00:05Z",
  "labels": {"app": "web"}, "annotations": {"note": "secret"},
  "ownerReferences": [{"kind": "Bystander", "name": "b", "controller": false},
    {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "rs", "uid": "u-2", "controller": true}],
  "managedFields": [{"manager": "argo", "time": "1970-01-01T00:00:02Z"},
    {"manager": "helm", "time": "1970-01-01T00:00:01Z"},
    {"manager": "sharder", "time": "1970-01-01T00:00:03Z"},
    {"manager": "kubelet", "time": "1970-01-01T00:00:04Z", "subresource": "status"}]}})";

absl::StatusOr<ObjectMeta> DecodeObject(const std::string& body) {
  return DecodeMetadata(HttpResponse{.body = body});
}

TEST_CASE("metadata reads the same from protobuf and from JSON") {
  const auto meta = DecodeObject(GENERATE(Body("PartialObjectMetadata", kProtobufPod), kJsonPod));
  REQUIRE(meta.ok());
  CHECK(QualifiedName(meta->ns, meta->name) == "shop/web");
  CHECK(meta->uid == "u-1");
  CHECK(meta->resource_version == "7");
  CHECK(meta->terminating);
  CHECK(meta->labels == Labels{{"app", "web"}});
  CHECK(meta->last_manager == "argo");
  REQUIRE(meta->controller);
  const OwnerRef& owner = *meta->controller;
  CHECK(absl::StrCat(owner.group, " ", owner.kind, " ", owner.name, " ", owner.uid) ==
        "apps ReplicaSet rs u-2");
}

TEST_CASE("a list in protobuf has its objects, version and continue token") {
  const auto list = DecodeList(
      Body("PartialObjectMetadataList", Field(1, Field(2, "9") + Field(3, "more")) +
                                            Field(2, kProtobufPod) + Field(2, kProtobufPod)));
  REQUIRE(list.ok());
  CHECK(list->objects.size() == 2);
  CHECK(list->resource_version == "9");
  CHECK(list->continue_token == "more");
}

TEST_CASE("a watch event in protobuf carries an object or an error") {
  const auto event = [](const std::string& type, const std::string& body) {
    return DecodeEvent(Encoding::kProtobuf, Field(1, type) + Field(2, Field(1, body))).value();
  };
  const WatchEvent deleted = event("DELETED", Body("PartialObjectMetadata", kProtobufPod));
  CHECK(deleted.type == WatchEvent::Type::kRemoved);
  CHECK(deleted.object.meta.name == "web");

  const WatchEvent error =
      event("ERROR", Body("Status", Field(3, "too old") + Field(5, Field(5, 2)) + Field(6, 410)));
  CHECK(error.type == WatchEvent::Type::kError);
  CHECK(error.error.code == 410);
  CHECK(error.error.message == "too old");
  CHECK(error.error.retry_after == absl::Seconds(2));
}

TEST_CASE("protobuf that is cut short anywhere is refused") {
  const std::string body = Body("PartialObjectMetadata", kProtobufPod);
  for (size_t size = 0; size < body.size(); ++size) {
    REQUIRE(absl::IsUnavailable(DecodeObject(body.substr(0, size)).status()));
  }
}

TEST_CASE("another document does not pass for an empty list") {
  const std::string body = GENERATE("", "{}", "[]", "null", "<html>Please log in</html>");
  CHECK(absl::IsUnavailable(DecodeList(body).status()));
}

TEST_CASE("an object without a version is refused, so that no write can be unconditional") {
  CHECK_FALSE(DecodeObject(R"({"metadata": {"name": "a"}})").ok());
  CHECK_FALSE(
      DecodeList(
          R"({"metadata": {"resourceVersion": "1"}, "items": [{"metadata": {"name": "a"}}]})")
          .ok());
  CHECK_FALSE(
      DecodeEvent(Encoding::kJson, R"({"type": "ADDED", "object": {"metadata": {"name": "a"}}})")
          .ok());
}

TEST_CASE("a page of countless tiny objects is refused") {
  std::string list = Field(1, Field(2, "9"));
  const std::string item = Field(2, Field(1, Field(1, "a") + Field(6, "1")));
  for (size_t i = 0; i <= kMaxObjectsInReply; ++i) list += item;
  CHECK_THAT(DecodeList(Body("List", list)).status().ToString(),
             Catch::Contains("more than 100000 objects"));
}

absl::StatusOr<std::vector<std::string>> Frames(absl::string_view stream, size_t piece) {
  Framer framer;
  std::vector<std::string> frames;
  for (size_t at = 0; at < stream.size(); at += piece) {
    for (absl::string_view data = stream.substr(at, piece);;) {
      const auto frame = framer.Next(data);
      if (!frame.ok()) return frame.status();
      if (!*frame) break;
      frames.emplace_back(**frame);
    }
  }
  if (framer.in_mid_event()) frames.emplace_back("unfinished");
  return frames;
}

TEST_CASE("events are found however the stream is cut into pieces") {
  const std::vector<std::string> events = {"{1}", std::string(300, 'x'), "{3}"};
  const std::string stream =
      GENERATE_REF(absl::StrCat("\n", events[0], "\n\r\n", events[1], "\n", events[2], "\n"),
                   WithLength(events[0]) + WithLength(events[1]) + WithLength(events[2]));
  for (size_t piece = 1; piece <= stream.size(); ++piece) {
    REQUIRE(Frames(stream, piece).value() == events);
  }
  CHECK(Frames(stream.substr(0, stream.size() - 1), 7)->back() == "unfinished");
}

TEST_CASE("an event past the limit is refused without waiting for its end") {
  CHECK(absl::IsResourceExhausted(Frames(std::string("\x02\0\0\0", 4), 1).status()));
  CHECK(absl::IsResourceExhausted(Frames(std::string(kMaxEventBytes + 1, '{'), 1 << 20).status()));
}

}  // namespace
}  // namespace sharder
