// Children that are labelled as they are created, and handovers that the admission policy
// completes.
#include <stdexcept>
#include <string>

#include "absl/strings/str_cat.h"
#include "test/sim/scenarios/story.h"

namespace sharder::sim {
namespace {

constexpr const char* kPolicy = R"({"algorithm": "Rendezvous", "admissionPolicy": true})";

struct HandoverStory : Story {
  // No widget has a child, and "a" has been cordoned but does not acknowledge yet.
  void BeginToEmptyA(std::initializer_list<const char*> shards, absl::string_view spec) {
    for (const char* name : shards) shard(name).behaviour().creates_children = false;
    Begin(shards, 30, spec);
    EditRing(R"({"maxConcurrentDrains": 1})");
    world.RunFor(Seconds(10));
    shard("a").behaviour().acknowledges = false;
    Annotate("a", kCordonAnnotation, "true");
    REQUIRE(Within(Seconds(2), [&] { return Draining().size() == 1; }));
  }
  void LetAAcknowledgeSlowly() {
    shard("a").behaviour().acknowledges = true;
    shard("a").behaviour().work = Seconds(10);
  }
  // The first widget on "a" that is being drained, or else the first that is not.
  ObjectPtr WidgetOnA(bool draining) {
    for (const ObjectPtr& widget : control.store().List(WidgetResource())) {
      if (widget->label(keys.shard) == "a" && widget->label(keys.drain).empty() != draining) {
        return widget;
      }
    }
    throw std::logic_error("there is no such widget");
  }
};

TEST_CASE_METHOD(HandoverStory, "the policy takes an owner with no children over in two writes") {
  BeginToEmptyA({"a", "b"}, kPolicy);
  const int writes = referee.object_writes();
  const int left = CountOn("a") - 1;
  shard("a").behaviour().acknowledges = true;
  Settle();
  CHECK(referee.object_writes() == writes + left);
}

TEST_CASE_METHOD(HandoverStory, "a child that is born labelled in mid-rebalance goes first") {
  BeginToEmptyA({"a", "b"}, GENERATE(as<std::string>(), "{}", kPolicy));
  world.RunFor(Seconds(5));
  const ObjectPtr owner = WidgetOnA(/*draining=*/false);
  control.store().Create(ConfigMapResource(), ChildOf(*owner, "late", {{keys.shard, "a"}})).value();
  LetAAcknowledgeSlowly();
  REQUIRE(Within(Minutes(1), [&] { return ShardOf(owner->meta().name) == "b"; }));
  CHECK(ShardOf("late") == "b");
}

TEST_CASE_METHOD(HandoverStory, "a child that is born during a drain follows without a sweep") {
  const bool labelled = GENERATE(false, true);
  const bool after_handover = GENERATE(false, true);
  CAPTURE(labelled, after_handover);
  BeginToEmptyA({"a", "b"}, kPolicy);
  const ObjectPtr owner = WidgetOnA(/*draining=*/true);
  const auto create = [&] {
    const Json::Members labels = labelled ? Json::Members{{keys.shard, "a"}} : Json::Members{};
    control.store().Create(ConfigMapResource(), ChildOf(*owner, "late", labels)).value();
  };
  if (!after_handover) create();
  world.RunFor(Seconds(5));
  LetAAcknowledgeSlowly();
  REQUIRE(Within(Seconds(2), [&] { return ShardOf(owner->meta().name) == "b"; }));
  if (after_handover) create();
  CHECK(Within(Seconds(1), [&] { return ShardOf("late") == "b"; }));
  CHECK(CountOn("a") > 0);
}

TEST_CASE_METHOD(HandoverStory, "a drain whose next shard is cordoned keeps its place, renamed") {
  BeginToEmptyA({"a", "b", "c"}, kPolicy);
  const std::string name = WidgetOnA(/*draining=*/true)->meta().name;
  const std::string next(Find(name)->label(keys.next));
  Annotate(next, kCordonAnnotation, "true");
  CHECK_FALSE(Within(Seconds(5), [&] { return Draining().size() > 1; }));
  CHECK(Find(name)->label(keys.next) == (next == "b" ? "c" : "b"));
}

}  // namespace
}  // namespace sharder::sim
