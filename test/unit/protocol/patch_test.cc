#include "sharder/protocol/patch.h"

#include "test/unit/protocol/fixtures.h"

namespace sharder {

TEST_CASE("a merge patch carries the version and touches our labels only") {
  const LabelKeys keys{"s/r", "d/r"};
  const ObjectMeta object{.resource_version = "7", .labels = {{"app", "x"}, {"d/r", "true"}}};
  const auto labels = [](const std::string& json) {
    return R"({"metadata":{"resourceVersion":"7","labels":)" + json + "}}";
  };
  CHECK(VersionedPatch(keys, object, {.action = Action::kMove, .to = "b"}) ==
        labels(R"({"s/r":"b","d/r":null})"));
  CHECK(VersionedPatch(keys, object, {.action = Action::kDrain, .to = "b"}) ==
        labels(R"({"d/r":"true"})"));
  CHECK(VersionedPatch(keys, object, {.action = Action::kWithdraw, .to = "b"}) ==
        labels(R"({"d/r":null})"));
}

TEST_CASE("a busy object is assigned or drained by its uid and label") {
  const LabelKeys keys{"s/r", "d/r"};
  const ObjectMeta on_a{.uid = "u", .labels = {{"s/r", "a"}}};
  CHECK(LabelTestingPatch(keys, on_a, {.action = Action::kDrain, .to = "b"}) ==
        R"([{"op":"test","path":"/metadata/uid","value":"u"},)"
        R"({"op":"test","path":"/metadata/labels/s~1r","value":"a"},)"
        R"({"op":"add","path":"/metadata/labels/d~1r","value":"true"}])");
  CHECK(LabelTestingPatch(keys, {.uid = "u"}, {.action = Action::kAssign, .to = "b"}) ==
        R"([{"op":"test","path":"/metadata/uid","value":"u"},)"
        R"({"op":"test","path":"/metadata/labels","value":null},)"
        R"({"op":"add","path":"/metadata/labels","value":{"s/r":"b"}}])");
  CHECK_FALSE(
      LabelTestingPatch(keys, on_a, {.action = Action::kMove, .to = "b", .holder_running = true}));
}

TEST_CASE("a busy object is marked, and then moved by its mark") {
  const LabelKeys keys{"s/r", "d/r"};
  const std::string on_a = R"([{"op":"test","path":"/metadata/uid","value":"u"},)"
                           R"({"op":"test","path":"/metadata/labels/s~1r","value":"a"},)";
  const ObjectMeta draining{.uid = "u", .labels = {{"s/r", "a"}, {"d/r", "true"}}};
  CHECK_FALSE(IsMarked(keys, draining));
  CHECK(MarkingPatch(keys, draining, 0xbeef) ==
        on_a + R"({"op":"add","path":"/metadata/labels/d~1r","value":"move-000000000000beef"}])");

  const ObjectMeta marked{.uid = "u", .labels = {{"s/r", "a"}, {"d/r", "move-1"}}};
  CHECK(IsMarked(keys, marked));
  CHECK(LabelTestingPatch(keys, marked, {.action = Action::kMove, .to = "b"}) ==
        on_a + R"({"op":"add","path":"/metadata/labels/s~1r","value":"b"},)"
               R"({"op":"test","path":"/metadata/labels/d~1r","value":"move-1"},)"
               R"({"op":"remove","path":"/metadata/labels/d~1r"}])");
}

}  // namespace sharder
