// Objects on the move between live shards, and an operator's control over that.
#include "test/sim/scenarios/story.h"

namespace sharder::sim {
namespace {

TEST_CASE_METHOD(Story, "a join moves only the new shard's objects, each with its child") {
  Begin({"a", "b"}, 60);
  const auto before = Placements();
  const int writes = referee.object_writes();

  StartShards({"c"});
  Settle(Seconds(2));

  for (const auto& [name, shard] : Placements()) CHECK((shard == "c" || shard == before.at(name)));
  CHECK(CountOn("c") > 0);
  // A drain, the child's move and an assignment.
  CHECK(referee.object_writes() - writes == 3 * CountOn("c"));
}

TEST_CASE_METHOD(Story, "the new shard finds the children in place when it gets their owner") {
  Begin({"a"}, 30);
  int handovers = 0;
  const Handle watch = control.store().Observe([&](const Commit& commit) {
    if (*commit.resource != WidgetResource() || commit.after->label(keys.shard) != "b") return;
    ++handovers;
    CHECK(ShardOf(commit.after->meta().name + "-child") == "b");
  });
  StartShards({"b"});
  Settle();
  CHECK(handovers == CountOn("b"));
}

TEST_CASE_METHOD(Story, "old and new children stay with a shard until it acknowledges") {
  Begin({"a"}, 10);
  shard("a").behaviour().acknowledges = false;
  StartShards({"b"});
  REQUIRE(Within(Seconds(2), [&] { return !Draining().empty(); }));
  const std::string owner = Draining().front();

  control.store().Create(ConfigMapResource(), ChildOf(*Find(owner), "late")).value();
  world.RunFor(Seconds(20));
  CHECK(ShardOf(owner + "-child") == "a");
  CHECK(ShardOf("late") == "a");

  shard("a").behaviour().acknowledges = true;
  Settle(Minutes(1));
  CHECK(ShardOf("late") == "b");
}

TEST_CASE_METHOD(Story, "a child that cannot be moved does not hold its owner up") {
  Begin({"a"}, 10);
  const Handle policy = network.Intercept([](const Call& call, Fate& fate) {
    if (call.is_write() && call.About("/configmaps/")) fate.answer = StatusResponse(422);
  });
  StartShards({"b"});
  world.RunFor(Seconds(3));
  CHECK(CountOn("b") > 0);
  CHECK(CountOn("a") + CountOn("b") == 10);
  CHECK(Draining().empty());
}

TEST_CASE_METHOD(Story, "an owner that cannot be read is handed over all the same") {
  Begin({"a"}, 10);
  const int writes = referee.object_writes();
  const Handle forbid = network.Intercept([&](const Call& call, Fate& fate) {
    if (!call.is_write() && call.About("/widgets/")) fate.answer = StatusResponse(403);
    // No further sweep comes to the owners' aid.
    if (!call.Parameter("limit").empty() && referee.object_writes() > writes) {
      fate.request_delay = Seconds(10);
    }
  });
  StartShards({"b"});
  world.RunFor(Seconds(3));
  CHECK(CountOn("b") > 0);
  CHECK(CountOn("a") + CountOn("b") == 10);
}

TEST_CASE_METHOD(Story, "moves over a slow network overlap, and new objects do not wait for them") {
  for (const char* name : {"a", "b"}) shard(name).behaviour().creates_children = false;
  network.SetLatency(Milliseconds(25), Milliseconds(25));
  Begin({"a"}, 2000);
  StartShards({"b"});
  REQUIRE(Within(Seconds(2), [&] { return referee.object_writes() > 2050; }));

  CreateWidget("urgent");
  CHECK(Within(Milliseconds(150), [&] { return !ShardOf("urgent").empty(); }));
  Settle(Seconds(5));
  CHECK(CountOn("b") > 800);
}

TEST_CASE_METHOD(Story, "more moves overlap unless they queue in the server") {
  const bool connecting = GENERATE(true, false);
  CAPTURE(connecting);
  for (const char* name : {"a", "b"}) shard(name).behaviour().creates_children = false;
  Begin({"a", "b"}, 1, R"({"paused": true})");
  for (int i = 0; i < 300; ++i) CreateWidget(absl::StrCat("on-b-", i), {{keys.shard, "b"}});
  int most = 0;
  const Handle slow = OnWidgetWrite([&](const Call&, Fate& fate) {
    most = std::max(most, network.CountOpen([](const Call& call) { return call.is_write(); }));
    fate.request_delay = Milliseconds(100);
    fate.on_reply = [&](absl::StatusOr<HttpResponse>& reply) {
      if (connecting) reply->connecting = Milliseconds(100);
    };
  });
  shard("b").Stop();
  Settle();
  CHECK((most > 50) == connecting);
}

TEST_CASE_METHOD(Story, "a sharder that is killed at any point finishes the job after a restart") {
  const int writes_before_kill = GENERATE(range(1, 16));
  CAPTURE(writes_before_kill);
  Begin({"a"}, 12);
  const int writes = referee.object_writes();
  StartShards({"b"});
  REQUIRE(
      Within(Seconds(2), [&] { return referee.object_writes() >= writes + writes_before_kill; }));

  replica().Crash();
  StartSharder();
  Settle(Seconds(30));
}

TEST_CASE_METHOD(Story, "a write that lands behind the sweep is found by the next") {
  Begin({"a"}, 0);
  Handle slow = OnWidgetWrite([](const Call&, Fate& fate) { fate.request_delay = Seconds(4.5); });
  CreateWidgets(10);
  world.RunFor(Milliseconds(10));
  replica().Crash();

  // The successor is slower still, so the assignments to the only shard that was known win.
  slow = OnWidgetWrite([](const Call&, Fate& fate) { fate.request_delay = Seconds(4.6); });
  StartShards({"b"});
  StartSharder();
  REQUIRE(Within(Seconds(5), [&] { return CountOn("a") == 10; }));
  slow.reset();
  Settle(Seconds(30));
}

TEST_CASE_METHOD(Story, "a stuck drain is reported, never forced, and withdrawn when not needed") {
  Begin({"a"}, 10);
  shard("a").behaviour().acknowledges = false;
  StartShards({"b"});
  world.RunFor(Minutes(5));
  CHECK(CountOn("a") == 10);
  REQUIRE(!Draining().empty());
  CHECK(EventsAbout("DrainStuck") != "");

  shard("b").Stop();
  CHECK(Within(Seconds(2), [&] { return Draining().empty(); }));
}

TEST_CASE_METHOD(Story, "the budget bounds drains, and a stuck shard uses only its share") {
  Begin({"a", "b"}, 90, R"({"maxConcurrentDrains": 6})");
  shard("a").behaviour().acknowledges = false;
  const int on_b = CountOn("b");
  size_t most = 0;
  const Handle watch =
      control.store().Observe([&](const Commit&) { most = std::max(most, Draining().size()); });
  StartShards({"c"});
  world.RunFor(Minutes(1));

  CHECK(most <= 6);
  for (const std::string& name : Draining()) CHECK(ShardOf(name) == "a");
  CHECK(on_b - CountOn("b") > 6);
  CreateWidget("urgent");
  CHECK(Within(Milliseconds(10), [&] { return !ShardOf("urgent").empty(); }));

  shard("a").behaviour().acknowledges = true;
  Settle();
  CHECK(most <= 6);
}

TEST_CASE_METHOD(Story, "a pause stops rebalancing, but not assignment or failover") {
  Begin({"a", "b"}, 30, R"({"paused": true})");
  StartShards({"c"});
  world.RunFor(Minutes(1));
  CHECK(CountOn("c") == 0);

  CreateWidget("cart");
  shard("b").Stop();
  Settle(Seconds(2));
  CHECK(CountOn("b") == 0);

  const int on_a = CountOn("a");
  EditRing(R"({"paused": false})");
  Settle(Seconds(2));
  CHECK(CountOn("a") < on_a);
}

TEST_CASE_METHOD(Story, "a cordon empties a shard, unless it is the last") {
  Begin({"a", "b"}, 20);
  Annotate("a", kCordonAnnotation, "true");
  Settle(Seconds(2));
  CHECK(CountOn("b") == 20);

  shard("b").Stop();
  Settle(Seconds(2));
  CHECK(CountOn("a") == 20);
}

TEST_CASE_METHOD(Story, "a pin takes effect at once, and holds while its shard is available") {
  Begin({"a", "b"}, 1);
  const std::string home = ShardOf("w0");
  const std::string other = home == "a" ? "b" : "a";
  world.RunFor(Minutes(1));

  Label("w0", keys.pin, other);
  Settle(Seconds(2));
  CHECK(ShardOf("w0-child") == other);

  SECTION("the pin is removed") { Label("w0", keys.pin, nullptr); }
  SECTION("its shard stops") { shard(other).Stop(); }
  Settle(Seconds(2));
  CHECK(ShardOf("w0-child") == home);
}

TEST_CASE_METHOD(Story, "a change of algorithm or weight is an ordinary rebalance") {
  Begin({"a", "b"}, 100);
  EditRing(R"({"algorithm": "Rendezvous"})");
  Settle(Seconds(2));
  Annotate("a", kWeightAnnotation, "9");
  Settle(Seconds(2));
  CHECK(CountOn("a") > 75);
}

TEST_CASE_METHOD(Story, "a rolling restart within the grace period writes no object") {
  Begin({"a", "b", "c"}, 30, R"({"failoverGracePeriod": "1m"})");
  const int writes = referee.object_writes();
  const bool cleanly = GENERATE(true, false);
  for (const char* name : {"a", "b", "c"}) {
    cleanly ? shard(name).Stop() : shard(name).Crash();
    world.RunFor(Seconds(50));
    shard(name).Start();
    world.RunFor(Seconds(5));
  }
  CHECK(referee.object_writes() == writes);
  CHECK(referee.fences() == 0);

  shard("c").Stop();
  Settle(Seconds(75));
}

TEST_CASE_METHOD(Story, "joins that come close together are rebalanced once") {
  Begin({"a"}, 40, R"({"failoverGracePeriod": "1m"})");
  world.RunFor(Minutes(1));
  const int writes = referee.object_writes();
  for (const char* name : {"b", "c", "d"}) {
    shard(name).Start();
    world.RunFor(Seconds(4));
  }
  Settle();
  CHECK(referee.object_writes() - writes == 3 * (40 - CountOn("a")));
}

TEST_CASE_METHOD(Story, "a child joins an owner that a pause holds away from home") {
  Begin({"a"}, 10);
  shard("a").behaviour().acknowledges = false;
  StartShards({"b"});
  REQUIRE(Within(Seconds(2), [&] { return !Draining().empty(); }));
  const std::string owner = Draining().front();
  control.store()
      .Create(ConfigMapResource(), ChildOf(*Find(owner), "early", {{keys.shard, "b"}}))
      .value();

  EditRing(R"({"paused": true})");
  CHECK(Within(Seconds(10), [&] { return ShardOf("early") == "a"; }));
}

TEST_CASE_METHOD(Story, "an object that another sharder has drained stops waiting for the budget") {
  options.sync_period = Seconds(20);
  Begin({"a", "b"}, 0, R"({"maxConcurrentDrains": 1})");
  for (const char* name : {"w0", "w1", "w2"}) CreateWidget(name, {{keys.pin, "a"}});
  Settle();
  shard("a").behaviour().acknowledges = false;
  for (const char* name : {"w0", "w1", "w2"}) Label(name, keys.pin, "b");
  world.RunFor(Seconds(1));
  REQUIRE(Draining().size() == 1);

  // A sweep counts those drains, and the other sharder completes them unseen.
  for (const char* name : {"w0", "w1", "w2"}) Label(name, keys.drain, "true");
  world.RunFor(Seconds(25));
  for (const char* name : {"w0", "w1", "w2"}) {
    Label(name, keys.shard, "b");
    Label(name, keys.drain, nullptr);
  }
  shard("a").behaviour().acknowledges = true;
  CreateWidget("w3", {{keys.pin, "a"}});
  world.RunFor(Seconds(1));
  Label("w3", keys.pin, "b");
  Settle();
}

}  // namespace
}  // namespace sharder::sim
