// The safety rules of docs/safety.md, each at the moment for which it exists.
#include "absl/strings/match.h"
#include "test/sim/scenarios/story.h"

namespace sharder::sim {
namespace {

constexpr const char* kFence = "shardlease-controller";

bool WritesFence(const Call& call) { return absl::StrContains(call.request.body, kFence); }

TEST_CASE_METHOD(Story, "rule 1: a shard that restarts waits until its objects have left") {
  Begin({"a", "b"}, 20);
  const Handle slow =
      OnWidgetWrite([](const Call&, Fate& fate) { fate.request_delay = Seconds(4); });
  shard("b").Stop();
  REQUIRE(Within(Seconds(1), [&] { return HolderOf("b") == kFence; }));
  shard("b").Start();

  REQUIRE(Within(Seconds(5), [&] { return CountOn("b") == 0; }));
  CHECK_FALSE(shard("b").leading());
  Settle();
  CHECK(CountOn("b") > 0);
}

TEST_CASE_METHOD(Story, "rule 2: a late assignment does not take an object from its shard") {
  Begin({"a"}, 0);
  const Handle slow = OnWidgetWrite([](const Call& call, Fate& fate) {
    if (call.from == "sharder-1") fate.request_delay = Seconds(4);
  });
  CreateWidgets(10);
  world.RunFor(Milliseconds(10));
  replica().Crash();
  StartShards({"b"});
  StartSharder("sharder-2");
  Settle(Seconds(2));

  const auto placed = Placements();
  world.RunFor(Seconds(3));
  CHECK(CountOn("b") > 0);
  CHECK(Placements() == placed);
}

// Another writer gets to each widget just before the sharder does.
Handle KeepBusy(Story& story) {
  return story.OnWidgetWrite([&story, count = 0](const Call& call, Fate&) mutable {
    const absl::string_view name = call.path().substr(call.path().rfind('/') + 1);
    const std::string patch = absl::StrCat(R"({"spec":{"count":)", ++count, "}}");
    story.control.store().Patch(WidgetResource(), "shop", name, patch).value();
  });
}

TEST_CASE_METHOD(Story, "rule 2: objects that are written all the time leave a dead shard") {
  Begin({"a", "b"}, 10);
  const Handle busy = KeepBusy(*this);
  network.SetLatency(Milliseconds(GENERATE(75, 600)), Milliseconds(600));
  shard("b").Crash();
  Settle();
  CHECK(Draining().empty());
}

TEST_CASE_METHOD(Story, "rule 2: a busy object's move does not apply once the object is back") {
  Begin({"a", "b"}, 0);
  CreateWidget("cart", {{keys.pin, "b"}});
  Settle();
  const Handle busy = KeepBusy(*this);
  int held = 0;
  const Handle late = OnWidgetWrite([&](const Call& call, Fate& fate) {
    const bool moves = absl::StrContains(call.request.body, R"("op":"remove")");
    if (moves && held++ == 0) fate.request_delay = Minutes(3);
  });
  shard("b").Stop();
  REQUIRE(Within(Minutes(1), [&] { return ShardOf("cart") == "a"; }));
  REQUIRE(held > 1);
  shard("b").Start();
  REQUIRE(Within(Minutes(2), [&] { return ShardOf("cart") == "b"; }));
  CHECK_FALSE(Within(Minutes(3), [&] { return ShardOf("cart") != "b"; }));
}

TEST_CASE_METHOD(Story, "rule 3: an orphaned Lease stays while its objects cannot be listed") {
  Begin({"a", "b"}, 10);
  control.Deny("list", "widgets.example.com");
  shard("b").Stop();
  SECTION("by a sharder that has seen them") {}
  SECTION("by a sharder that starts then") {
    replica().Crash();
    StartSharder();
  }
  CHECK_FALSE(Within(Minutes(5), [&] { return LeaseOf("b") == nullptr; }));
}

TEST_CASE_METHOD(Story, "rule 3: a shard that is back before the fence lands keeps everything") {
  Begin({"a", "b"}, 20);
  const int writes = referee.object_writes();
  int attempts = 0;
  const Handle slow = network.Intercept([&](const Call& call, Fate& fate) {
    if (!WritesFence(call)) return;
    ++attempts;
    fate.request_delay = Seconds(1);
  });
  shard("b").Stop();
  REQUIRE(Within(Seconds(1), [&] { return attempts > 0; }));
  shard("b").Start();
  world.RunFor(Minutes(1));

  CHECK(referee.fences() == 0);
  CHECK(referee.object_writes() == writes);
}

TEST_CASE_METHOD(Story, "rule 3: an orphaned Lease stays until its objects have left") {
  Begin({"a", "b"}, 20);
  Handle refuse = OnWidgetWrite([](const Call&, Fate& fate) { fate.answer = StatusResponse(500); });
  shard("b").Stop();
  world.RunFor(Minutes(10));
  CHECK(LeaseOf("b") != nullptr);

  refuse.reset();
  CHECK(Await([&] { return Unsettled(); }, Minutes(5)) == "");
}

TEST_CASE_METHOD(Story, "rule 3: a Lease is not deleted under a shard that has just come back") {
  Begin({"a", "b"}, 0);
  const std::string uid = LeaseOf("b")->meta().uid;
  const Handle race = network.Intercept([&](const Call& call, Fate& fate) {
    if (call.request.method != "DELETE") return;
    fate.request_delay = Seconds(1);
    shard("b").Start();
  });
  shard("b").Stop();
  world.RunFor(Minutes(3));

  REQUIRE(shard("b").leading());
  CHECK(LeaseOf("b")->meta().uid == uid);
}

TEST_CASE_METHOD(Story, "rule 4: a sharder that wakes up late sends no move on its old fence") {
  options.concurrent_moves = 1;
  Begin({"a", "b"}, 40);
  const int on_b = CountOn("b");
  shard("b").Stop();
  REQUIRE(Within(Seconds(1), [&] { return CountOn("b") < on_b; }));
  replica().process().Pause();
  shard("b").Start();
  REQUIRE(Within(Minutes(1), [&] { return shard("b").leading(); }));

  // It does not even hear that the shard is back.
  network.Silence([](const Call& call) { return call.is_watch(); });
  const int left = CountOn("b");
  REQUIRE(left > 0);
  replica().process().Resume();
  world.RunFor(Seconds(10));
  CHECK(CountOn("b") >= left);
  Settle(Minutes(3));
}

TEST_CASE_METHOD(Story, "rule 4: a move leaves within its fence's window, however slow the way") {
  Begin({"a", "b"}, 10);
  const absl::Duration connecting = Seconds(GENERATE(2.9, 4.6, 9.0));
  const absl::Duration admission = Seconds(GENERATE(0, 10, 30));
  const Handle slow = OnWidgetWrite([&](const Call&, Fate& fate) {
    fate.connect_delay = connecting;
    fate.server_delay = admission;
  });
  shard("b").Stop();
  REQUIRE(Within(Seconds(1), [&] { return HolderOf("b") == kFence; }));
  shard("b").Start();
  CHECK(Within(Minutes(1), [&] { return CountOn("b") == 0; }));

  CreateWidget("new");
  CHECK(Within(Minutes(1), [&] { return !ShardOf("new").empty(); }));
  Settle(Minutes(5));
}

TEST_CASE_METHOD(Story, "rule 6: a shard stays down until a move with no reply has committed") {
  ApiServer& eu = AddCluster("eu");
  CreateWidgets(10, "shop", &eu);
  Begin({"a", "b"}, 0);
  // Its etcd accepts the first moves, and then has no quorum for three minutes.
  Handle no_quorum;
  const absl::Duration recovery = world.now() + Minutes(3);
  const Handle late = OnWidgetWrite([&](const Call&, Fate& fate) {
    if (world.now() >= recovery) return;
    fate.commit_delay = recovery - world.now();
    if (no_quorum != nullptr) return;
    no_quorum = network.Intercept([&](const Call& call, Fate& read) {
      if (call.url == eu.url() && !call.is_write()) read.server_delay = recovery - world.now();
    });
  });
  shard("b").Stop();
  world.RunFor(Seconds(10));
  SECTION("the sharder goes on") {}
  SECTION("the ring is edited") { EditRing(R"({"namespaceSelector": {}})"); }
  SECTION("another sharder takes over") {
    replica().Crash();
    StartSharder("sharder-2");
  }
  shard("b").Start();

  CHECK_FALSE(Within(recovery - world.now(), [&] { return shard("b").leading(); }));
  CHECK_THAT(EventsAbout("MoveInDoubt"), Contains("\"b\" is kept fenced"));
  no_quorum.reset();
  CHECK(Within(Minutes(2), [&] { return shard("b").leading(); }));
  Settle();
}

TEST_CASE_METHOD(Story, "rule 5: a fence is renewed during a long failover, and then runs out") {
  options.concurrent_moves = 1;
  Begin({"a", "b"}, 60);
  const Handle slow =
      OnWidgetWrite([](const Call&, Fate& fate) { fate.request_delay = Seconds(2); });
  shard("b").Stop();
  REQUIRE(Within(Seconds(1), [&] { return HolderOf("b") == kFence; }));

  const absl::Duration start = world.now();
  REQUIRE(Within(Minutes(2), [&] { return CountOn("b") == 0 || HolderOf("b") != kFence; }));
  CHECK(world.now() - start > Seconds(30));
  CHECK(CountOn("b") == 0);
  CHECK(Within(Seconds(20), [&] { return HolderOf("b").empty(); }));
}

TEST_CASE_METHOD(Story, "rule 9: moves that make no progress do not keep a shard down") {
  Begin({"a", "b"}, 20);
  const Handle refuse =
      OnWidgetWrite([](const Call&, Fate& fate) { fate.answer = StatusResponse(422); });
  shard("b").Stop();
  world.RunFor(Seconds(1));
  shard("b").Start();
  CHECK(Within(Minutes(1), [&] { return shard("b").leading(); }));
}

TEST_CASE_METHOD(Story, "rule 9: a shard with no objects is not fenced") {
  Begin({"a", "b"}, 0);
  shard("b").Stop();
  world.RunFor(Minutes(3));
  CHECK(referee.fences() == 0);
  CHECK(LeaseOf("b") == nullptr);
}

TEST_CASE_METHOD(Story,
                 "rule 9: an unreachable cluster neither keeps a shard down nor strands objects") {
  ApiServer& eu = AddCluster("eu");
  ApiServer& us = AddCluster("us");
  for (ApiServer* cluster : {&eu, &us}) CreateWidgets(20, "shop", cluster);
  Begin({"a", "b"}, 0);
  us.Stop();
  shard("b").Stop();
  REQUIRE(Within(Seconds(1), [&] { return CountOn("b", &eu) == 0; }));
  REQUIRE(Within(Seconds(20), [&] { return HolderOf("b").empty(); }));

  SECTION("the shard returns") {
    shard("b").Start();
    CHECK(Within(Seconds(1), [&] { return shard("b").leading(); }));
  }
  SECTION("the cluster returns") {
    us.Start();
    Settle(Seconds(40));
    CHECK(referee.fences() == 2);
  }
  SECTION("the cluster returns long after the Lease is orphaned") {
    CHECK_FALSE(Within(Minutes(10), [&] { return LeaseOf("b") == nullptr; }));
    us.Start();
    Settle();
    CHECK(Within(Minutes(3), [&] { return LeaseOf("b") == nullptr; }));
  }
}

TEST_CASE_METHOD(Story, "rule 7: a live shard whose Lease is deleted keeps its objects") {
  Begin({"a", "b"}, 20);
  const auto placed = Placements();
  control.store().Delete(LeaseResource(), kShardNamespace, "b").value();
  world.RunFor(Minutes(1));
  CHECK(Placements() == placed);
}

TEST_CASE_METHOD(Story, "rule 7: a label that names no Lease is replaced after a lease duration") {
  CreateRing();
  StartShards({"a"});
  CreateWidget("restored", {{keys.shard, "retired"}});
  StartSharder();
  world.RunFor(Seconds(14.9));
  CHECK(ShardOf("restored") == "retired");
  Settle(Seconds(5));
}

TEST_CASE_METHOD(Story, "rule 7: a silent watch does not show that a Lease is missing") {
  Begin({"a"}, 0);
  world.RunFor(Seconds(20));
  network.Silence([](const Call& call) { return call.About("/leases"); });
  StartShards({"b"});
  CreateWidget("cart", {{keys.shard, "b"}, {keys.pin, "b"}});
  CHECK_FALSE(Within(Minutes(3), [&] { return ShardOf("cart") != "b"; }));
}

TEST_CASE_METHOD(Story, "rule 8: other machines' clocks and our own wall clock count for nothing") {
  shard("a").behaviour().clock.offset = absl::Hours(-24);
  shard("b").behaviour().clock.offset = absl::Hours(24);
  Begin({"a", "b"}, 20);
  replica().process().StepWallClock(absl::Hours(5));
  world.RunFor(Minutes(5));
  CHECK(referee.fences() == 0);

  shard("b").Crash();
  Settle(Seconds(40));
}

TEST_CASE_METHOD(Story, "rule 8: a crashed shard fails over however bad the watch of Leases is") {
  Begin({"a", "b"}, 10);
  const auto watches_leases = [](const Call& call) {
    return call.is_watch() && call.About("/leases");
  };
  const int refusal = GENERATE(0, 403, 500);
  const Handle refuse = network.Intercept([&](const Call& call, Fate& fate) {
    if (refusal != 0 && watches_leases(call)) fate.answer = StatusResponse(refusal);
  });
  for (int cuts = 0; cuts < 30; ++cuts) {
    if (cuts == 10) shard("b").Crash();
    network.Break(watches_leases);
    world.RunFor(Seconds(3));
  }
  CHECK(CountOn("b") == 0);
  CHECK(referee.fences() == 1);
  if (refusal != 0) CHECK_THAT(Condition("Ready"), Contains("cannot watch the shards' Leases"));
}

TEST_CASE_METHOD(Story, "rule 8: a view that may be stale evicts nobody") {
  Begin({"a", "b"}, 20);
  const int writes = referee.object_writes();

  SECTION("the watch goes silent") {
    network.Silence();
    world.RunFor(Minutes(3));
  }
  SECTION("the control cluster is unreachable") {
    const Handle partition = network.Partition("sharder-1", control.url());
    world.RunFor(Minutes(10));
  }
  SECTION("the sharder is frozen") {
    replica().process().Pause();
    world.RunFor(Minutes(10));
    replica().process().Resume();
  }
  world.RunFor(Minutes(2));
  CHECK(referee.fences() == 0);
  CHECK(referee.object_writes() == writes);
  CHECK(Unsettled() == "");
}

TEST_CASE_METHOD(Story, "a conflict that brings no newer Lease does not end its failover") {
  Begin({"a", "b"}, 10);
  Handle conflicts = network.Intercept([](const Call& call, Fate& fate) {
    if (call.request.method == "PATCH" && call.About("/leases/b"))
      fate.answer = StatusResponse(409);
  });
  shard("b").Stop();
  world.RunFor(Seconds(5));
  REQUIRE(CountOn("b") > 0);

  conflicts.reset();
  CHECK(Within(Seconds(10), [&] { return CountOn("b") == 0; }));
}

TEST_CASE_METHOD(Story, "a state label that someone else keeps changing is not raced for") {
  Begin({"a"}, 0);
  int writes = 0;
  const Handle count = network.Intercept([&](const Call& call, Fate& /*fate*/) {
    if (call.request.method == "PATCH" && call.About("/leases/a")) ++writes;
  });
  for (int i = 0; i < 100; ++i) {
    control.store()
        .Patch(LeaseResource(), kShardNamespace, "a", LabelPatch(kStateLabel, "expired"))
        .value();
    world.RunFor(Milliseconds(50));
  }
  CHECK(writes <= 2);
  CHECK(Within(Seconds(15), [&] { return StateOf("a") == "ready"; }));
}

TEST_CASE_METHOD(Story,
                 "children that will not move keep no dead shard fenced or its Lease alive") {
  Begin({"a", "b"}, 0, R"({"objectSelector": {"matchLabels": {"tier": "web"}}})");
  control.store()
      .Create(ConfigMapResource(), ChildOf(*CreateWidget("cart"), "left", {{keys.shard, "b"}}))
      .value();
  shard("b").Stop();
  world.RunFor(Seconds(5));
  CHECK(HolderOf("b").empty());
  CHECK(Within(Minutes(2), [&] { return LeaseOf("b") == nullptr; }));
}

TEST_CASE_METHOD(Story, "rule 3: a list that gets a 404 has not found nothing") {
  Begin({"a"}, 3);
  const Handle fault = network.Intercept([](const Call& call, Fate& fate) {
    if (call.is_list() && !call.About("/leases")) fate.answer = StatusResponse(404);
  });
  shard("a").Stop();
  CHECK_FALSE(Within(Minutes(5), [&] { return LeaseOf("a") == nullptr; }));
}

TEST_CASE_METHOD(Story, "rule 3: an orphaned Lease with a finalizer is deleted once") {
  Begin({"a", "b"}, 0);
  shard("b").Stop();
  world.RunFor(Seconds(1));
  control.store()
      .Patch(LeaseResource(), kShardNamespace, "b", R"({"metadata": {"finalizers": ["a.b/c"]}})")
      .value();
  world.RunFor(Minutes(10));
  CHECK(control.CountRequests("delete", "leases.coordination.k8s.io") == 1);
}

TEST_CASE_METHOD(Story, "rule 6: an inherited fence does not keep out a ring's only shard") {
  Begin({"a"}, 5);
  shard("a").Crash();
  REQUIRE(Within(Minutes(1), [&] { return HolderOf("a") == kFence; }));
  replica().Crash();
  StartSharder("sharder-2");
  shard("a").Start();
  CHECK_FALSE(Within(Seconds(90), [&] { return shard("a").leading(); }));
  CHECK(Within(Seconds(45), [&] { return shard("a").leading(); }));
}

TEST_CASE_METHOD(Story, "rule 6: the bound on one cluster's doubt does not end another's") {
  ApiServer& eu = AddCluster("eu");
  ApiServer& us = AddCluster("us");
  CreateWidgets(10, "shop", &eu);
  Begin({"a", "b"}, 0);
  const Handle lost = network.Intercept([&](const Call& call, Fate& fate) {
    if (call.About("/widgets/")) fate.answer = StatusResponse(504);
  });
  shard("b").Stop();
  world.RunFor(Seconds(1));
  shard("b").Start();
  world.RunFor(Minutes(8));
  CreateObject(us, WidgetResource(), "shop", "cart", {{keys.shard, "b"}});
  CHECK_FALSE(Within(Minutes(10), [&] { return shard("b").leading(); }));
  CHECK(Within(Minutes(3), [&] { return shard("b").leading(); }));
}

TEST_CASE_METHOD(Story, "rule 7: lists of Leases that take long still show that one is missing") {
  Begin({"a"}, 0);
  const Handle slow = network.Intercept([](const Call& call, Fate& fate) {
    if (call.is_list() && call.About("/leases")) fate.reply_delay = Seconds(8);
  });
  CreateWidget("restored", {{keys.shard, "retired"}});
  CHECK(Within(Minutes(1), [&] { return ShardOf("restored") == "a"; }));
}

TEST_CASE_METHOD(Story, "rule 9: the fences on twin Leases do not take turns") {
  Begin({"a", "b"}, 10);
  const Json metadata =
      Json::Object({{"name", "b"}, {"labels", Json::Object({{std::string(kRingLabel), kRing}})}});
  control.store()
      .Create(LeaseResource(), Json::Object({{"metadata", metadata}}).text(), {}, "old")
      .value();
  const absl::Duration repaired = world.now() + Seconds(GENERATE(range(10, 100, 10)));
  const Handle refuse = network.Intercept([&](const Call& call, Fate& fate) {
    if (call.is_write() && call.About("/old/leases/") && world.now() < repaired) {
      fate.answer = StatusResponse(500);
    }
  });
  shard("b").Stop();
  CHECK(Within(Minutes(3), [&] { return CountOn("b") == 0; }));
}

TEST_CASE_METHOD(Story,
                 "rule 7: a Lease that comes and goes while the sharder is frozen is missing") {
  Begin({"a"}, 0);
  world.RunFor(Seconds(10));
  replica().process().Pause();
  shard("b").Start();
  CreateWidget("cart", {{keys.shard, "b"}});
  world.RunFor(Milliseconds(100));
  const Json twin = Json::Object(
      {{"metadata", Json::Object({{"name", "b"},
                                  {"labels", Json::Object({{std::string(kRingLabel), kRing}})}})}});
  control.store().Create(LeaseResource(), twin.text(), {}, "old").value();
  shard("b").CutOff(Seconds(5));
  control.store().Delete(LeaseResource(), kShardNamespace, "b").value();
  world.RunFor(Milliseconds(100));
  replica().process().Resume();
  CHECK_FALSE(Within(Seconds(5), [&] { return ShardOf("cart") != "b"; }));
}

TEST_CASE_METHOD(Story, "rule 7: a dead twin that turns up later hides no earlier deletion") {
  CreateRing();
  StartShards({"a", "b"});
  world.RunFor(Milliseconds(100));
  shard("b").CutOff(Seconds(7));
  control.store().Delete(LeaseResource(), kShardNamespace, "b").value();
  StartSharder();
  world.RunFor(Seconds(1));
  const Json labels =
      Json::Object({{std::string(kRingLabel), kRing}, {std::string(kStateLabel), "dead"}});
  const Json twin = Json::Object({{"metadata", Json::Object({{"name", "b"}, {"labels", labels}})}});
  control.store().Create(LeaseResource(), twin.text(), {}, "old").value();
  world.RunFor(Milliseconds(100));
  CreateWidget("cart", {{keys.shard, "b"}});
  CHECK_FALSE(Within(Seconds(5), [&] { return ShardOf("cart") != "b"; }));
}

}  // namespace
}  // namespace sharder::sim
