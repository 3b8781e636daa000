#include "sharder/relay/edit/label_keeper.h"

#include "absl/strings/str_cat.h"
#include "test/catch.h"
#include "test/unit/relay/relay_rig.h"

namespace sharder {
namespace {

constexpr char kOwnedByWidget[] =
    R"("ownerReferences":[{"apiVersion":"example.com/v1","kind":"Widget","name":"w","controller":true}])";

struct KeeperRig {
  // The body to send, or "read", "as it is" or the error.
  std::string Kept(WriteForm form, absl::string_view body, const ObjectMeta* read = nullptr) const {
    const absl::StatusOr<KeptWrite> kept =
        KeepLabels(scope, versions, {scope.ring.resources[resource], form, body}, read);
    if (!kept.ok()) return std::string(kept.status().message());
    return kept->needs_current ? "read" : kept->body.value_or("as it is");
  }

  ShardScope scope = WebScope();
  PlainVersions versions{scope.keys.shard, "a"};
  size_t resource = 1;
  const ObjectMeta absent{};
  const ObjectMeta current{
      .uid = "u",
      .resource_version = "8",
      .labels = {{scope.keys.shard, "b"}, {"x", "1"}, {scope.keys.drain, "true"}}};
};

TEST_CASE_METHOD(KeeperRig,
                 "an update of a version that was shown gets its label back with no read") {
  const std::string update = R"({"metadata":{"uid":"u","resourceVersion":"7"}, "n":1e999})";
  CHECK(Kept(WriteForm::kUpdate, update) == "read");
  versions.Note({{{scope.keys.shard, "a"}}, "u", "7"});
  CHECK(
      Kept(WriteForm::kUpdate, update) ==
      Spelt(R"({"metadata":{"uid":"u","resourceVersion":"7","labels":{"SHARD":"a"}}, "n":1e999})"));

  versions.Note({{{scope.keys.shard, "a"}, {scope.keys.drain, "true"}}, "u", "8"});
  CHECK(Kept(WriteForm::kUpdate, R"({"metadata":{"uid":"u","resourceVersion":"8"}})") == "read");
}

TEST_CASE_METHOD(KeeperRig, "labels that were read are written to that version only") {
  CHECK(Kept(WriteForm::kUpdate, R"({"metadata":{"labels":null}})", &current) ==
        Spelt(R"({"metadata":{"labels":{"SHARD":"b","DRAIN":"true"},"resourceVersion":"8"}})"));
  CHECK_THAT(Kept(WriteForm::kUpdate, R"({"metadata":{"resourceVersion":"7"}})", &current),
             Catch::Contains(R"("resourceVersion":"7")"));
  CHECK(Kept(WriteForm::kMergePatch, R"({"metadata":{"labels":null}})", &current) ==
        R"({"metadata":{"labels":{"x":null},"resourceVersion":"8"}})");
  CHECK(
      Kept(WriteForm::kJsonPatch, R"([{"op":"add","path":"/metadata/labels","value":{}}])",
           &current) ==
      Spelt(
          R"([{"op":"replace","path":"/metadata/resourceVersion","value":"8"},{"op":"add","path":"/metadata/labels","value":{"SHARD":"b","DRAIN":"true"}}])"));
}

TEST_CASE_METHOD(KeeperRig, "a patch that replaces all metadata keeps our labels") {
  CHECK_THAT(Kept(WriteForm::kMergePatch, R"({"metadata":{"$patch":"replace"}})", &current),
             Catch::Contains(Spelt(R"("SHARD":"b")")));
}

TEST_CASE_METHOD(KeeperRig, "a patch that cannot touch our labels passes as it is") {
  CHECK(Kept(WriteForm::kMergePatch,
             R"({"metadata":{"labels":{"x":null}},"spec":{"labels":null}})") == "as it is");
  CHECK(Kept(WriteForm::kJsonPatch, R"([{"op":"add","path":"/metadata/labels/x","value":"1"}])") ==
        "as it is");
  CHECK(Kept(WriteForm::kApply, R"({"metadata":{"name":"x"}})") == "as it is");
  CHECK_THAT(Kept(WriteForm::kUpdate, "metadata: {name: x}"), Catch::Contains("JSON or protobuf"));
}

TEST_CASE_METHOD(KeeperRig, "a child is labelled only if it goes where its owner is") {
  const std::string child = absl::StrCat(R"({"metadata":{)", kOwnedByWidget, "}}");
  const std::string labelled =
      Spelt(absl::StrCat(R"({"metadata":{)", kOwnedByWidget, R"(,"labels":{"SHARD":"a"}}})"));
  CHECK(Kept(WriteForm::kCreate, child) == labelled);
  CHECK(Kept(WriteForm::kApply, child, &absent) == labelled);
  CHECK_THAT(Kept(WriteForm::kApply, child, &current),
             Catch::Contains(Spelt(R"("labels":{"SHARD":"b"},"resourceVersion":"8")")));
  CHECK(Kept(WriteForm::kCreate, absl::StrReplaceAll(child, {{"Widget", "Other"}})) == "as it is");
  CHECK(Kept(WriteForm::kCreate, absl::StrReplaceAll(child, {{"true", "false"}})) == "as it is");

  resource = 0;
  CHECK(Kept(WriteForm::kCreate, child) == "as it is");
  scope.ring.partition_by = PartitionBy::kRootOwner;
  CHECK(Kept(WriteForm::kCreate, child) == labelled);
  scope.ring.object_selector.requirements = {{.key = "selected"}};
  CHECK(Kept(WriteForm::kCreate, child) == "as it is");
}

}  // namespace
}  // namespace sharder
