// How the watch for objects with no live shard starts, and how it recovers.
#include "sharder/assign/find/finder.h"

#include "absl/strings/match.h"
#include "test/unit/assign/site_rig.h"

namespace sharder {
namespace {

constexpr absl::Duration kSyncPeriod = absl::Minutes(10);

struct FinderRig : SiteRig {
  void CatchUp() {
    REQUIRE(world.RunUntil([&] { return finder.caught_up() && assigner.queue().items().empty(); }));
    world.RunFor(absl::Milliseconds(100));
  }
  static bool IsMainWatch(const sim::Call& call) {
    return call.is_watch() && absl::StrContains(call.Parameter("labelSelector"), "notin");
  }

  int lists() const { return server.CountRequests("list", "configmaps"); }
  bool ListIsFailing() const { return !finder.list_status().value_or(absl::OkStatus()).ok(); }

  void OnRoom() override { resume.RingSoon(); }

  const absl::Duration stagger;
  Alarm resume{process, [this] { finder.Resume(); }};
  Finder finder{context, assigner, kOwners, stagger, kSyncPeriod};
};

TEST_CASE_METHOD(FinderRig, "the watch starts with the first page, and lists find the rest") {
  membership.fenced = {"dead"};
  server.LimitPages(1);
  const std::vector<ObjectMeta> objects = {Owner("a"), Owner("a"), Owner("a", "dead")};
  CHECK_FALSE(finder.watching());
  CHECK_FALSE(finder.list_status().has_value());
  REQUIRE(world.RunUntil([&] { return finder.watching(); }));
  CHECK_FALSE(finder.caught_up());
  CatchUp();
  for (const ObjectMeta& object : objects) CHECK(ShardOf(object) == "a");
}

TEST_CASE_METHOD(FinderRig, "what appears while the watch is broken is found with no list") {
  CatchUp();
  const int before = lists();
  world.RunFor(absl::Seconds(1));
  network.Break();
  const ObjectMeta object = Owner("a");
  CHECK(world.RunUntil([&] { return ShardOf(object) == "a"; }, absl::Seconds(1)));
  CHECK(lists() == before);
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

TEST_CASE_METHOD(FinderRig, "objects that are out of reach are let go, and so is their fence") {
  const ObjectMeta object = Owner("a", "dead");
  REQUIRE(Reaches(object, ItemState::kAwaitingFence));
  Handle outage = network.Intercept(
      [answer = GENERATE(as<absl::StatusOr<HttpResponse>>(), sim::StatusResponse(403),
                         sim::StatusResponse(502), MarkNeverSent(absl::UnavailableError("")))](
          sim::Call&, sim::Fate& fate) { fate.answer = answer; });
  network.Break();
  REQUIRE(world.RunUntil([&] { return ListIsFailing(); }, absl::Seconds(30)));
  CHECK(ItemOf(object) == nullptr);

  outage.reset();
  REQUIRE(Reaches(object, ItemState::kAwaitingFence));
  world.RunFor(absl::Seconds(20));
  CHECK(finder.list_status() == absl::OkStatus());
  CHECK(finder.caught_up());
  CHECK(recoveries >= 1);
}

TEST_CASE_METHOD(FinderRig, "one list that keeps failing is reported, and stops nothing else") {
  CatchUp();
  const int code = GENERATE(403, 429, 500);
  Handle failing = network.Intercept([&](sim::Call& call, sim::Fate& fate) {
    if (!call.is_watch() && absl::StrContains(call.Parameter("labelSelector"), "notin")) {
      fate.answer = sim::StatusResponse(code);
    }
  });
  const int before = lists();
  finder.ListStraysAgain();
  REQUIRE(world.RunUntil([&] { return ListIsFailing(); }, absl::Seconds(20)));
  const ObjectMeta object = Owner("a");
  CHECK(world.RunUntil([&] { return ShardOf(object) == "a"; }, absl::Milliseconds(100)));
  failing.reset();
  CatchUp();
  CHECK_FALSE(ListIsFailing());
  CHECK(lists() == before + 1);
}

TEST_CASE_METHOD(FinderRig, "asking for the strays all the time costs a list a second") {
  CatchUp();
  const int before = lists();
  for (int i = 0; i < 1000; ++i) {
    finder.ListStraysAgain();
    world.RunFor(absl::Milliseconds(10));
  }
  CHECK(lists() - before >= 9);
  CHECK(lists() - before <= 11);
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

TEST_CASE_METHOD(FinderRig, "watches that keep failing are reported, while lists do their work") {
  server.Deny("watch", "configmaps");
  REQUIRE(world.RunUntil([&] { return !finder.watch_status().ok(); }));
  CHECK(refusals > 0);
  const ObjectMeta object = Owner("a");
  CHECK(world.RunUntil([&] { return ShardOf(object) == "a"; }, absl::Seconds(10)));

  server.Allow("watch", "configmaps");
  CHECK(world.RunUntil([&] { return finder.watch_status().ok(); }, absl::Seconds(15)));
}

TEST_CASE_METHOD(FinderRig, "what the watch brings beyond a lane's room is listed later") {
  CatchUp();
  network.SetLatency(absl::Milliseconds(1), absl::Milliseconds(1));
  const bool labelled = GENERATE(false, true);
  std::vector<ObjectMeta> objects(2600);
  for (ObjectMeta& object : objects) object = Owner("a", labelled ? "dead" : "");
  REQUIRE(world.RunUntil([&] { return !finder.caught_up(); }));
  CHECK(assigner.queue().items().size() == 2500);
  CHECK(finder.watching());
  if (labelled) {
    const ObjectMeta fresh = Owner("a");
    CHECK(world.RunUntil([&] { return ShardOf(fresh) == "a"; }, absl::Seconds(1)));
    membership.fenced = {"dead"};
  }
  REQUIRE(world.RunUntil([&] { return ShardOf(objects.back()) == "a"; }));
  CHECK(process.counters().watch_restarts["overflow"] == 1);
}

TEST_CASE_METHOD(FinderRig,
                 "among many shards, only arriving on a live one ends an object's wait") {
  for (int i = 1000; i < 1200; ++i)
    membership.all.push_back({absl::StrCat(std::string(59, 'x'), i)});
  ApplyRing();
  const std::string unnamed = membership.all.back().name;
  CatchUp();
  const ObjectMeta stray = Owner("a", "dead");
  REQUIRE(Reaches(stray, ItemState::kAwaitingFence));
  const ObjectMeta swept = Owner("a", unnamed);
  const Handle refused = Doom("PATCH", swept, {.answer = sim::StatusResponse(500)});
  assigner.Offer(kOwners, swept, Lane::kDrain);
  REQUIRE(Reaches(swept, ItemState::kBackingOff));

  Label(stray, {{keys().shard, unnamed}});
  Label(swept, {{"touched", "yes"}});
  world.RunFor(absl::Milliseconds(10));
  CHECK(ItemOf(stray) == nullptr);
  CHECK(ItemOf(swept) != nullptr);
}

}  // namespace
}  // namespace sharder
