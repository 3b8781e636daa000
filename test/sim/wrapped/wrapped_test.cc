// Shards that sharder-run makes of a controller.
#include <cstdlib>
#include <deque>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "test/sim/scenarios/story.h"
#include "test/sim/wrapped/wrapped_shard.h"

namespace sharder::sim {
namespace {

bool IsAcknowledgement(const Call& call) {
  return call.request.method == "PATCH" && call.About("/widgets/") && call.from.size() == 1;
}

// The first widget that is being drained, or that no running controller has; or else "".
std::string Unattended(Testbed& bed, const std::vector<WrappedShard*>& shards) {
  for (const ObjectPtr& widget : bed.control.store().List(WidgetResource())) {
    bool attended = false;
    for (const WrappedShard* shard : shards) {
      attended |= widget->label(bed.keys.shard) == shard->name() &&
                  shard->reconciled().contains(widget->meta().uid);
    }
    if (!attended || !widget->label(bed.keys.drain).empty()) return Describe(*widget);
  }
  return "";
}

struct WrappedStory : Story {
  void BeginOnA(int widgets, absl::string_view spec = "{}") {
    CreateRing(spec);
    CreateWidgets(widgets);
    a.Start();
    StartSharder();
    AwaitCalm();
  }
  void JoinB() {
    b.Start();
    REQUIRE(Within(Seconds(5), [&] { return !Draining().empty(); }));
  }
  void AwaitCalm(absl::Duration limit = Minutes(1)) {
    REQUIRE(Await([&] { return Unattended(*this, {&a, &b}); }, limit) == "");
    world.RunFor(Seconds(10));
    REQUIRE(Unattended(*this, {&a, &b}) == "");
  }

  WrappedShard a{*this, "a"};
  WrappedShard b{*this, "b"};
};

TEST_CASE_METHOD(WrappedStory, "a join restarts the old shard once, and the new one never") {
  BeginOnA(300, GENERATE(as<std::string>(), "{}", R"({"partitionBy": "RootOwner"})"));
  JoinB();
  AwaitCalm();
  CHECK(CountOn("b") > 100);
  CHECK(a.restarts == std::map<RestartReason, int>{{RestartReason::kDrain, 1}});
  CHECK(b.restarts.empty());
}

TEST_CASE_METHOD(WrappedStory,
                 "a controller that does not exit is killed before a drain is stuck") {
  BeginOnA(20);
  a.time_to_exit = absl::Hours(1);
  JoinB();
  CHECK(Within(Seconds(15), [&] { return Draining().empty(); }));
  AwaitCalm();
}

TEST_CASE_METHOD(WrappedStory, "drains that keep coming do not put off the restart") {
  BeginOnA(60);
  b.Start();
  int next = 0;
  const Handle pins = world.Every(Seconds(1), [&] {
    CreateWidget(absl::StrCat("late", next++), {{keys.shard, "a"}, {keys.pin, "b"}});
  });
  world.RunFor(Seconds(10));
  CHECK(a.restarts.empty());
  world.RunFor(Seconds(10));
  CHECK(a.restarts[RestartReason::kDrain] == 1);
}

TEST_CASE_METHOD(WrappedStory, "a drain that is withdrawn in time costs no restart") {
  BeginOnA(20);
  JoinB();
  b.Stop();
  AwaitCalm();
  CHECK(a.restarts.empty());
}

TEST_CASE_METHOD(WrappedStory,
                 "the controller stays down while an acknowledgement may yet commit") {
  BeginOnA(20);
  // The first of each object commits after its sender has given up, and all others are refused.
  std::set<std::string> seen;
  const Handle faults = network.Intercept([&](Call& call, Fate& fate) {
    if (!IsAcknowledgement(call)) return;
    if (seen.emplace(call.path()).second) {
      fate.commit_delay = Seconds(80);
    } else {
      fate.answer = StatusResponse(403);
    }
  });
  JoinB();
  REQUIRE(Within(Seconds(5), [&] { return !a.controller_runs(); }));
  CHECK_FALSE(Within(Seconds(75), [&] { return a.controller_runs(); }));
  AwaitCalm();
}

TEST_CASE_METHOD(WrappedStory, "drains that are refused keep the controller down only briefly") {
  BeginOnA(300);
  Handle refusals = network.Intercept([&](Call& call, Fate& fate) {
    if (IsAcknowledgement(call)) fate.answer = StatusResponse(403);
  });
  JoinB();
  REQUIRE(Within(Seconds(5), [&] { return !a.controller_runs(); }));
  CHECK(Within(Seconds(15), [&] { return a.controller_runs(); }));
  CHECK(a.reconciled().size() == 300);
  world.RunFor(Minutes(5));
  CHECK(a.restarts[RestartReason::kDrain] <= 4);
  refusals.reset();
  AwaitCalm(Minutes(10));
}

TEST_CASE_METHOD(WrappedStory, "an object that is written faster than a round trip is let go of") {
  BeginOnA(1);
  int writes = 0;
  const Handle writer = network.Intercept([&](Call& call, Fate& /*unused*/) {
    if (IsAcknowledgement(call)) Label("w0", "busy", absl::StrCat(++writes));
  });
  b.Start();
  Label("w0", keys.pin, "b");
  REQUIRE(Within(Seconds(10), [&] { return ShardOf("w0") == "b"; }));
  AwaitCalm();
  CHECK(a.restarts[RestartReason::kDrain] == 1);
}

TEST_CASE_METHOD(WrappedStory, "a shard that loses its Lease waits for it, and starts again") {
  BeginOnA(20);
  JoinB();
  AwaitCalm();
  Handle partition;
  const bool frozen = GENERATE(false, true);
  if (frozen) {
    a.process().Pause();
  } else {
    partition = network.Partition("a", "");
  }
  CHECK(Within(Seconds(10), [&] { return !a.controller_runs(); }));
  REQUIRE(Within(Minutes(1), [&] { return CountOn("b") == 20; }));
  partition.reset();
  if (frozen) a.process().Resume();
  REQUIRE(Within(Minutes(2), [&] { return CountOn("a") > 0; }));
  AwaitCalm();
  CHECK(a.restarts[RestartReason::kLeaseLost] == 1);
}

TEST_CASE_METHOD(WrappedStory, "a controller's own exit releases the Lease, and ends the wrapper") {
  BeginOnA(5);
  a.ExitController(3);
  REQUIRE(Within(Seconds(1), [&] { return !a.running(); }));
  CHECK(a.outcome == absl::StatusOr<int>(3));
  CHECK(HolderOf("a") != "a");
}

TEST_CASE_METHOD(WrappedStory, "a ring that is deleted does not stop a shard that is at work") {
  BeginOnA(5);
  REQUIRE(control.store().Delete(RingResource(), "", kRing).ok());
  world.RunFor(Minutes(1));
  CHECK(a.controller_runs());
  b.Start();
  REQUIRE(Within(Seconds(1), [&] { return !b.running(); }));
  CHECK_THAT(std::string(b.outcome.value_or(0).status().message()), Contains("does not exist"));
}

void Disturb(Testbed& bed, WrappedShard& shard, std::deque<Handle>& under_way) {
  World& world = bed.world;
  const absl::Duration lasts = world.Between(Seconds(1), Seconds(45));
  switch (world.Between(0, 7)) {
    case 0:
      return shard.Stop();
    case 1:
      return shard.Crash();
    case 2:
      return shard.ExitController(1);
    case 3:
      if (!shard.running() || shard.process().paused()) return;
      shard.process().Pause();
      under_way.push_back(world.After(lasts, [&shard] {
        if (shard.running() && shard.process().paused()) shard.process().Resume();
      }));
      return;
    case 4:
      under_way.push_back(bed.network.Partition(shard.name(), ""));
      under_way.push_back(
          world.After(lasts, [partition = &under_way.back()] { partition->reset(); }));
      return;
    case 5:
      bed.replica().Crash();
      return bed.replica().Start(bed.options);
    default:
      shard.time_to_exit =
          world.Chance(0.2) ? Minutes(1) : world.Between(Milliseconds(1), Seconds(2));
      return shard.Start();
  }
}

TEST_CASE("wrapped shards share no object under seeded faults", "[seeds]") {
  const char* wanted = std::getenv("SIM_SEEDS");
  const int seeds = wanted == nullptr ? 300 : std::stoi(wanted);
  int restarts = 0;
  for (int seed = 1; seed <= seeds; ++seed) {
    CAPTURE(seed);
    Testbed bed(seed);
    World& world = bed.world;
    bed.CreateRing(world.Chance(0.3)   ? R"({"algorithm": "Rendezvous", "admissionPolicy": true})"
                   : world.Chance(0.3) ? R"({"childrenLeadTime": "1s"})"
                                       : "{}");
    for (int i = 0; i < 12; ++i)
      Testbed::CreateObject(bed.control, WidgetResource(), "shop", absl::StrCat("w", i));
    WrappedShard a(bed, "a");
    WrappedShard b(bed, "b");
    WrappedShard c(bed, "c");
    const std::vector<WrappedShard*> shards = {&a, &b, &c};
    a.Start();
    bed.replica().Start(bed.options);

    Handle faults = bed.network.Intercept([&](Call& call, Fate& fate) {
      if (!IsAcknowledgement(call)) return;
      if (world.Chance(0.1)) fate.commit_delay = world.Between(Seconds(1), Seconds(80));
      if (world.Chance(0.1)) fate.answer = StatusResponse(world.Chance(0.5) ? 500 : 429);
      if (world.Chance(0.05)) fate.reply_delay = absl::InfiniteDuration();
    });
    std::deque<Handle> under_way;
    for (int step = 0; step < 20; ++step) {
      Disturb(bed, *world.Pick(shards), under_way);
      world.RunFor(world.Between(Milliseconds(1), Seconds(world.Chance(0.5) ? 3 : 20)));
    }
    faults.reset();
    world.RunFor(Seconds(50));
    for (WrappedShard* shard : shards) shard->Start();
    CHECK(bed.Await([&] { return Unattended(bed, shards); }, Minutes(6)) == "");
    for (const Violation& violation : bed.referee.violations()) FAIL_CHECK(violation.message);
    for (WrappedShard* shard : shards) restarts += shard->restarts[RestartReason::kDrain];
  }
  CHECK(restarts > seeds);
}

}  // namespace
}  // namespace sharder::sim
