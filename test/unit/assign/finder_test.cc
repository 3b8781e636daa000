// How the watch for objects with no live shard starts, and how it recovers.
#include "sharder/assign/find/finder.h"

#include "absl/strings/match.h"
#include "test/unit/assign/site_rig.h"

namespace sharder {
namespace {

using State = Finder::State;

struct FinderRig : SiteRig {
  [[nodiscard]] bool Enters(State state) {
    return world.RunUntil([&] { return finder.state() == state; });
  }
  void CatchUp() {
    REQUIRE(world.RunUntil([&] { return finder.caught_up() && assigner.queue().items().empty(); }));
    world.RunFor(absl::Milliseconds(100));
  }
  static bool IsMainWatch(const sim::Call& call) {
    return call.is_watch() && absl::StrContains(call.Parameter("labelSelector"), "notin");
  }

  void OnRoom() override { resume.RingSoon(); }

  const absl::Duration stagger;
  Alarm resume{process, [this] { finder.Resume(); }};
  Finder finder{context, assigner, kOwners, stagger};
};

TEST_CASE_METHOD(FinderRig, "the watch starts with the first page, and lists find the rest") {
  membership.fenced = {"dead"};
  server.LimitPages(1);
  const std::vector<ObjectMeta> objects = {Owner("a"), Owner("a"), Owner("a", "dead")};
  CHECK(finder.state() == State::kListing);
  CHECK_FALSE(finder.list_status().has_value());
  REQUIRE(Enters(State::kWatching));
  CHECK_FALSE(finder.caught_up());
  CatchUp();
  for (const ObjectMeta& object : objects) CHECK(ShardOf(object) == "a");
}

TEST_CASE_METHOD(FinderRig, "what appears while the watch is broken is found by the next list") {
  CatchUp();
  network.Break(IsMainWatch);
  REQUIRE(Enters(State::kBackingOff));
  const ObjectMeta object = Owner("a");
  CatchUp();
  CHECK(ShardOf(object) == "a");
  CHECK(finder.watch_status().ok());
}

TEST_CASE_METHOD(FinderRig, "a new shard changes the watch, and only a lost one costs a list") {
  CatchUp();
  sent.clear();
  const bool some_left = GENERATE(false, true);
  finder.FollowShards(some_left);
  CatchUp();
  CHECK(sent ==
        (some_left ? Strings{"WATCH configmaps", "GET configmaps"} : Strings{"WATCH configmaps"}));
}

TEST_CASE_METHOD(FinderRig, "a list that fails lets go of its objects, and so of their fence") {
  const ObjectMeta object = Owner("a", "dead");
  REQUIRE(Reaches(object, ItemState::kAwaitingFence));
  server.Deny("list", "configmaps");
  finder.Restart();
  REQUIRE(Enters(State::kBackingOff));
  CHECK(ItemOf(object) == nullptr);
  CHECK(absl::IsPermissionDenied(finder.list_status().value_or(absl::OkStatus())));
  CHECK(refusals == 1);

  server.Allow("list", "configmaps");
  REQUIRE(Reaches(object, ItemState::kAwaitingFence));
  CHECK(finder.list_status() == absl::OkStatus());
  CHECK(recoveries == 1);
}

TEST_CASE_METHOD(FinderRig, "a list that has lost its place starts again, and is no problem") {
  server.LimitPages(1);
  const std::vector<ObjectMeta> objects = {Owner("a"), Owner("a"), Owner("a")};
  bool expired = false;
  const Handle expiring = network.Intercept([&](sim::Call& call, sim::Fate& fate) {
    if (call.Parameter("continue").empty() || std::exchange(expired, true)) return;
    fate.answer = sim::StatusResponse(410);
  });
  REQUIRE(world.RunUntil([&] { return ShardOf(objects[1]) == "a" && ShardOf(objects[2]) == "a"; }));
  CHECK(expired);
  CHECK(recoveries == 0);
}

TEST_CASE_METHOD(FinderRig, "a restart waits for as long as the server asks") {
  CatchUp();
  HttpResponse busy = sim::StatusResponse(429);
  busy.retry_after = absl::Seconds(30);
  Handle refusing = network.Intercept([&](sim::Call&, sim::Fate& fate) { fate.answer = busy; });
  finder.Restart();
  REQUIRE(Enters(State::kBackingOff));
  refusing.reset();
  world.RunFor(absl::Seconds(29));
  CHECK(finder.state() == State::kBackingOff);
  world.RunFor(absl::Seconds(2));
  CHECK(finder.state() == State::kWatching);
}

TEST_CASE_METHOD(FinderRig, "watches that keep failing are reported, while lists do their work") {
  server.Deny("watch", "configmaps");
  REQUIRE(world.RunUntil([&] { return !finder.watch_status().ok(); }));
  const ObjectMeta object = Owner("a");
  CHECK(world.RunUntil([&] { return ShardOf(object) == "a"; }, absl::Seconds(10)));

  server.Allow("watch", "configmaps");
  REQUIRE(Enters(State::kWatching));
  CHECK_FALSE(finder.watch_status().ok());
  CHECK(world.RunUntil([&] { return finder.watch_status().ok(); }, absl::Seconds(30)));
}

TEST_CASE_METHOD(FinderRig, "a watch that outruns its lane is dropped, and nothing is lost") {
  CatchUp();
  network.SetLatency(absl::Milliseconds(1), absl::Milliseconds(1));
  std::vector<ObjectMeta> objects(2600);
  for (ObjectMeta& object : objects) object = Owner("a");
  REQUIRE(Enters(State::kOverflowed));
  CHECK(assigner.queue().items().size() == 2500);
  CatchUp();
  CHECK(ShardOf(objects.back()) == "a");
  CHECK(process.counters().watch_restarts["overflow"] == 1);
}

TEST_CASE_METHOD(FinderRig, "pins are forgotten with a failure, and read again after it") {
  CatchUp();
  const ObjectMeta object = Label(Owner("a", "a"), {{keys().pin, "b"}});
  REQUIRE(world.RunUntil([&] { return IsDraining(context.ring(), Stored(object)); }));
  CHECK(assigner.families().pins().size() == 1);
  network.Break(IsMainWatch);
  REQUIRE(Enters(State::kBackingOff));
  CHECK(assigner.families().pins().empty());
  CatchUp();
  CHECK(assigner.families().pins().size() == 1);
}

}  // namespace
}  // namespace sharder
