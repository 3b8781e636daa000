// How owners and children move together.
#include "test/unit/assign/site_rig.h"

namespace sharder {
namespace {

struct FamilyRig : SiteRig {
  // As a sweep would: the children, and then their owner.
  void Sweep(const ObjectMeta& owner, const std::vector<ObjectMeta>& children) {
    for (const ObjectMeta& child : children) assigner.families().OnChildSwept(kChildren, child);
    const uint64_t began = assigner.families().Tick();
    assigner.families().OnOwnerSwept(ObjectId::Of(kOwners, owner), owner,
                                     context.DecideMain(kOwners, owner), began);
    assigner.families().OnResourceSwept(kOwners, began);
    world.RunFor(absl::Milliseconds(100));
  }
};

TEST_CASE_METHOD(FamilyRig, "children join their owner where it is, with one read for all") {
  const ObjectMeta owner = Owner("b", "a");
  const ObjectMeta one = Child("one", owner);
  const ObjectMeta two = Child("two", owner);
  Show(one);
  Show(two);
  WorkOff();
  CHECK(sent == Strings{"GET " + owner.name, "PATCH one", "PATCH two"});
  CHECK(ShardOf(one) == "a");
  CHECK(ShardOf(two) == "a");
}

TEST_CASE_METHOD(FamilyRig, "a child does not rely on a read from before it was seen") {
  const ObjectMeta owner = Owner("a", "a");
  const ObjectMeta early = Child("early", owner);
  const Handle slow = Doom("PATCH", early, {.reply_delay = absl::Seconds(1)});
  Show(early);
  REQUIRE(Reaches(early, ItemState::kInFlight));

  Label(owner, {{keys().shard, "b"}});
  const ObjectMeta late = Child("late", owner);
  Show(late);
  WorkOff();
  CHECK(ShardOf(late) == "b");
}

TEST_CASE_METHOD(FamilyRig, "a child waits for a new owner's label, and needs no read") {
  const ObjectMeta owner = Owner("b");
  const ObjectMeta child = Child("child", owner);
  Show(child);
  Show(owner);
  REQUIRE(Reaches(child, ItemState::kAwaitingOwner));
  WorkOff();
  CHECK(sent == Strings{"PATCH " + owner.name, "PATCH child"});
  CHECK(ShardOf(child) == "b");
}

TEST_CASE_METHOD(FamilyRig, "a child brings along an owner that the watch has not shown") {
  const ObjectMeta owner = Owner("b");
  const ObjectMeta child = Child("child", owner);
  Show(child);
  WorkOff();
  CHECK(sent == Strings{"GET " + owner.name, "PATCH " + owner.name, "PATCH child"});
  CHECK(ShardOf(child) == "b");
}

TEST_CASE_METHOD(FamilyRig, "a child with no owner is placed by its key") {
  const ObjectMeta owner = Owner("b", "a");
  const ObjectMeta child = Child("child", owner);
  REQUIRE(server.store().Delete(sim::ConfigMapResource(), "ns", owner.name).ok());
  if (GENERATE(false, true)) Create(kOwners, owner.name, "a", {});  // Another of its name.
  Show(child);
  WorkOff();
  CHECK(ShardOf(child) == "b");
}

TEST_CASE_METHOD(FamilyRig, "a child whose owner cannot be read backs off, and is not guessed at") {
  const ObjectMeta owner = Owner("b", "a");
  const ObjectMeta child = Child("child", owner);
  Handle failing = Doom("GET", owner, {.answer = sim::StatusResponse(500)});
  Show(child);
  REQUIRE(Reaches(child, ItemState::kBackingOff));
  failing.reset();
  WorkOff();
  CHECK(ShardOf(child) == "a");
}

TEST_CASE_METHOD(FamilyRig, "a dead shard is fenced before its child's owner is read") {
  const ObjectMeta owner = Owner("a", "a");
  const ObjectMeta child = Child("child", owner, "dead");
  Show(child);
  REQUIRE(Reaches(child, ItemState::kAwaitingFence));
  CHECK(sent.empty());
  membership.fenced = {"dead"};
  WorkOff();
  CHECK(sent == Strings{"GET " + owner.name, "PATCH child"});
}

TEST_CASE_METHOD(FamilyRig, "the child of an owner that is not selected is left until it is") {
  spec.object_selector = {{{"sharded"}}};
  ApplyRing();
  const ObjectMeta owner = Owner("a");
  const ObjectMeta child = Child("child", owner, "dead");
  Show(child);
  WorkOff();
  CHECK(ShardOf(child) == "dead");
  CHECK(membership.requested.empty());

  Show(Label(owner, {{"sharded", "yes"}}));
  WorkOff();
  CHECK(searched_owners == Strings{owner.name});
}

TEST_CASE_METHOD(FamilyRig, "in a handover") {
  const ObjectMeta owner = Owner("b", "a");
  const ObjectMeta child = Child("child", owner, "a");
  Sweep(owner, {child});
  CHECK(sent.empty());

  SECTION("children go after the acknowledgement, and ahead of their owner") {
    Show(Acknowledge(owner));
    REQUIRE(Reaches(owner, ItemState::kAwaitingChildren));
    REQUIRE(world.RunUntil([&] { return ShardOf(owner) == "b"; }, absl::Milliseconds(100)));
    CHECK(sent == Strings{"GET " + owner.name, "PATCH child", "PATCH " + owner.name});
    CHECK(ShardOf(child) == "b");
  }
  SECTION("old news of an acknowledgement moves no child") {
    const ObjectMeta acknowledged = Acknowledge(owner);
    Label(owner, {{keys().shard, "a"}});
    Show(acknowledged);
    WorkOff();
    CHECK(ShardOf(child) == "a");
  }
  SECTION("an owner does not wait for a child that has failed") {
    const Handle failing = Doom("PATCH", child, {.answer = sim::StatusResponse(500)});
    Show(Acknowledge(owner));
    CHECK(world.RunUntil([&] { return ShardOf(owner) == "b"; }, absl::Milliseconds(100)));
  }
  SECTION("an owner waits two seconds for a child that hangs") {
    const Handle hanging = Doom("PATCH", child, {.request_delay = absl::InfiniteDuration()});
    Show(Acknowledge(owner));
    world.RunFor(absl::Milliseconds(1900));
    CHECK(ShardOf(owner).empty());
    world.RunFor(absl::Milliseconds(200));
    CHECK(ShardOf(owner) == "b");
  }
}

TEST_CASE_METHOD(FamilyRig, "behind many others, a child is kept by name and still goes ahead") {
  const ObjectMeta crowded = Owner("b", "a");
  ObjectMeta other = Child("other", crowded, "a");
  for (int i = 0; i < 5'000; ++i) {
    other.name = absl::StrCat("other-", i);
    assigner.families().OnChildSwept(kChildren, other);
  }
  const ObjectMeta owner = Owner("b", "a");
  const ObjectMeta child = Child("child", owner, "a");
  assigner.families().OnChildSwept(kChildren, child);
  world.RunFor(absl::Seconds(1));
  Show(Acknowledge(owner));
  WorkOff();
  CHECK(sent == Strings{"GET " + owner.name, "GET child", "PATCH child", "PATCH " + owner.name});
  CHECK(ShardOf(child) == "b");
}

TEST_CASE_METHOD(FamilyRig, "a child that has joined a misplaced owner moves with it later") {
  const ObjectMeta owner = Owner("b", "a");
  const ObjectMeta child = Child("child", owner);
  Show(child);
  WorkOff();
  REQUIRE(ShardOf(child) == "a");
  world.RunFor(absl::Seconds(1));
  Show(Acknowledge(owner));
  WorkOff();
  CHECK(ShardOf(child) == "b");
}

TEST_CASE_METHOD(FamilyRig, "a sweep brings a child back to an owner that is in place") {
  const ObjectMeta owner = Owner("b", "b");
  const ObjectMeta child = Child("child", owner, "a");
  Sweep(owner, {child});
  CHECK(ShardOf(child) == "b");
}

TEST_CASE_METHOD(FamilyRig, "a pinned owner's child goes ahead to the pin") {
  const ObjectMeta owner = Label(Owner("a", "a"), {{keys().pin, "b"}});
  const ObjectMeta child = Child("child", owner, "a");
  assigner.families().pins()[ObjectId::Of(kOwners, owner)] = {.to = "b"};
  Sweep(owner, {child});
  Show(Acknowledge(owner));
  WorkOff();
  CHECK(ShardOf(child) == "b");
}

TEST_CASE_METHOD(SiteRig, "late news that an owner has left the watch costs no second read") {
  const ObjectMeta owner = Owner("a", "a");
  const Handle slow = Doom("GET", owner, {.reply_delay = absl::Seconds(1)});
  assigner.OnUpdated(kChildren, Child("child", owner));
  world.RunFor(absl::Milliseconds(500));
  assigner.OnRemoved(ObjectId::Of(kOwners, owner));
  world.RunFor(absl::Seconds(3));
  CHECK(sent == Strings{"GET " + owner.name, "PATCH child"});
}

}  // namespace
}  // namespace sharder
