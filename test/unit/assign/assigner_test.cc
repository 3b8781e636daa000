// What becomes of one object between its turn and its write.
#include "sharder/assign/write/fights.h"
#include "test/unit/assign/site_rig.h"

namespace sharder {
namespace {

TEST_CASE_METHOD(SiteRig, "a new object costs one request") {
  const ObjectMeta object = Owner("b");
  Show(object);
  WorkOff();
  CHECK(sent == Strings{"PATCH " + object.name});
  CHECK(ShardOf(object) == "b");
}

TEST_CASE_METHOD(SiteRig, "old news of an object costs a conflict and a read") {
  const ObjectMeta object = Owner("b");
  Label(object, {{"touched", "yes"}});
  Show(object);
  WorkOff();
  CHECK(sent == Strings{"PATCH " + object.name, "GET " + object.name, "PATCH " + object.name});
  CHECK(ShardOf(object) == "b");
}

TEST_CASE_METHOD(SiteRig, "an object stays on a dead shard until that is fenced") {
  const ObjectMeta object = Owner("b", "dead");
  Show(object);
  world.RunFor(absl::Minutes(1));
  CHECK(ItemOf(object)->state() == ItemState::kAwaitingFence);
  CHECK(sent.empty());
  membership.fenced = {"dead"};
  WorkOff();
  CHECK(ShardOf(object) == "b");
}

TEST_CASE_METHOD(SiteRig, "a drain keeps its place in the budget until the object has moved") {
  spec.max_concurrent_drains = 1;
  ApplyRing();
  const ObjectMeta first = Owner("b", "a");
  const ObjectMeta second = Owner("b", "a");
  assigner.Offer(kOwners, first, Lane::kDrain);
  assigner.Offer(kOwners, second, Lane::kDrain);
  world.RunFor(absl::Seconds(5));
  CHECK(IsDraining(context.ring(), Stored(first)));
  CHECK(ItemOf(first) == nullptr);
  CHECK(ItemOf(second)->state() == ItemState::kAwaitingBudget);

  Show(Acknowledge(first));
  CHECK(ItemOf(first)->lane() == Lane::kHandover);
  WorkOff();
  CHECK(ShardOf(first) == "b");
  CHECK(IsDraining(context.ring(), Stored(second)));
}

TEST_CASE_METHOD(SiteRig, "a rejected object is reported, and keeps its backoff through updates") {
  const ObjectMeta object = Owner("b");
  Handle rejecting = Doom("PATCH", object, {.answer = sim::StatusResponse(403, "says a webhook")});
  Show(object);
  REQUIRE(Reaches(object, ItemState::kBackingOff));
  CHECK(refusals == 1);
  REQUIRE(assigner.Problems().size() == 1);
  CHECK_THAT(assigner.Problems()[0].message, Catch::Contains("says a webhook"));
  Show(Label(object, {{"touched", "yes"}}));
  CHECK(ItemOf(object)->state() == ItemState::kBackingOff);

  rejecting.reset();
  assigner.RetryNow(kOwners);
  world.RunFor(absl::Milliseconds(100));
  CHECK(ShardOf(object) == "b");
  CHECK(assigner.Problems().empty());
}

TEST_CASE_METHOD(SiteRig, "an object that keeps failing gives way to all others") {
  const ObjectMeta object = Owner("b");
  const Handle failing = Doom("PATCH", object, {.answer = sim::StatusResponse(500)});
  Show(object);
  REQUIRE(world.RunUntil([&] { return ItemOf(object)->lane() == Lane::kRetry; }));
  CHECK(sent.size() == 3);
}

TEST_CASE_METHOD(SiteRig, "a Flux object that is being reconciled is reviewed when it changes") {
  spec.flux = FluxSpec{.controller = "kustomize-controller", .ns = "flux-system"};
  ApplyRing();
  const ObjectMeta object = Owner("b");
  const auto set_reconciling = [&](absl::string_view status) {
    const std::string patch = absl::StrCat(
        R"({"status": {"conditions": [{"type": "Reconciling", "reason": "Progressing", "status": ")",
        status, R"("}]}})");
    return server.store().Patch(ApiOf(object), "ns", object.name, patch).value()->meta();
  };
  Show(set_reconciling("True"));
  REQUIRE(Reaches(object, ItemState::kAwaitingIdle));
  SECTION("at once") {
    Show(set_reconciling("False"));
    world.RunFor(absl::Milliseconds(100));
    CHECK(sent == Strings{"GET " + object.name, "GET " + object.name, "PATCH " + object.name});
  }
  SECTION("and is reported, and read ever more seldom, if it never does") {
    world.RunFor(absl::Minutes(10));
    CHECK(sent.size() < 10);
    REQUIRE(assigner.Problems().size() == 1);
    CHECK(assigner.Problems()[0].kind == ProblemKind::kStillReconciling);
  }
}

TEST_CASE_METHOD(SiteRig, "a person's label on a dead Flux shard is reported while it lasts") {
  spec.flux = FluxSpec{.controller = "kustomize-controller", .ns = "flux-system"};
  ApplyRing();
  membership.fenced = {"dead"};
  std::vector<ObjectMeta> objects(30);
  for (ObjectMeta& object : objects) {
    const std::string label =
        absl::StrCat(R"({"metadata": {"labels": {")", keys().shard, R"(": "dead"}}})");
    object = server.store()
                 .Patch(sim::ConfigMapResource(), "ns", Owner("b").name, label,
                        {"test", "kubectl-label"})
                 .value()
                 ->meta();
    Show(object);
  }
  world.RunFor(absl::Seconds(50));
  CHECK(assigner.queue().items().size() == 20);
  REQUIRE(assigner.Problems().size() == 1);
  CHECK(assigner.Problems()[0].kind == ProblemKind::kLeftOnDeadShard);

  for (const ObjectMeta& object : objects) assigner.OnRemoved(ObjectId::Of(kOwners, object));
  CHECK(assigner.Problems().empty());
  CHECK(strays_wanted == 1);
}

TEST_CASE_METHOD(SiteRig, "any number of objects may wait for a fence, and hold up no others") {
  const int count = GENERATE(3000, 10'100);
  for (int i = 0; i < count; ++i) {
    const std::string name = absl::StrCat("restored-", i);
    REQUIRE(assigner.OnUpdated(kOwners, {"ns", name, name, "1", {{keys().shard, "dead"}}}));
    if (i % 1000 == 0) world.RunFor(absl::Milliseconds(1));
  }
  const ObjectMeta stray = Owner("b", "gone");
  Show(stray);
  REQUIRE(Reaches(stray, ItemState::kAwaitingFence));
  world.RunFor(absl::Milliseconds(1));
  CHECK(assigner.HasRoom(kOwners, Lane::kFailover));
  CHECK(assigner.queue().items().size() <= 10'001);
  membership.fenced = {"gone"};
  world.RunFor(absl::Seconds(2));
  CHECK(ShardOf(stray) == "b");
  CHECK(strays_wanted == 0);

  membership.fenced = {"dead"};
  assigner.Reconsider();
  CHECK(strays_wanted == (count > 10'000 ? 1 : 0));
}

TEST_CASE_METHOD(SiteRig, "a fight over more objects than are remembered at first is noticed") {
  Fights fights(context, [](const ObjectId&, const std::string&) {});
  const Decision assign{.action = Action::kAssign, .to = "a"};
  int writes = 0;
  for (int round = 0; round < 6; ++round) {
    writes = 0;
    for (int i = 0; i < 25'000; ++i) {
      const ObjectMeta object{.uid = absl::StrCat("uid-", i)};
      if (fights.Delay(object, assign) > absl::ZeroDuration()) continue;
      fights.NoteWrite({}, object, assign, /*undone=*/false);
      ++writes;
    }
  }
  CHECK(writes == 0);
}

}  // namespace
}  // namespace sharder
