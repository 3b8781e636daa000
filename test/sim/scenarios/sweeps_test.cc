// Sweeps reach their end whatever happens, and no change costs more of them than it must.
#include "absl/strings/match.h"
#include "test/sim/scenarios/story.h"

namespace sharder::sim {
namespace {

bool Lists(const Call& call, absl::string_view resource) {
  return !call.Parameter("limit").empty() && absl::EndsWith(call.path(), resource);
}

// Counts the sharder's requests about widgets and ConfigMaps.
class SweepStory : public Story {
 public:
  struct Cost {
    int sweeps = 0;  // Lists of widgets on any shard that were begun.
    int lists = 0;   // Pages of any list.
    int gets = 0;
    int patches = 0;
  };

  // Whether the call is for a page of a sweep.
  bool Sweeps(const Call& call, absl::string_view resource) const {
    const std::string selector = call.Parameter("labelSelector");
    return Lists(call, resource) && !absl::StrContains(selector, "!") &&
           !absl::StrContains(selector, "notin") && !absl::StrContains(selector, keys.pin) &&
           !absl::StrContains(selector, keys.drain);
  }
  bool Settled() { return replica().daemon().MakeReport().rings.at(0).settled; }
  // Lets all that the start has caused pass.
  void Rest() {
    world.RunFor(Minutes(1));
    REQUIRE(Settled());
    cost = {};
  }
  static std::string Other(const std::string& shard) { return shard == "a" ? "b" : "a"; }

  Cost cost;

 private:
  Handle counting_ = network.Intercept([this](const Call& call, Fate&) {
    if (call.is_watch() || !(call.About("/widgets") || call.About("/configmaps"))) return;
    if (call.is_write()) {
      ++cost.patches;
    } else {
      ++(call.Parameter("limit").empty() ? cost.gets : cost.lists);
    }
    if (Sweeps(call, "/widgets") && call.Parameter("continue").empty()) ++cost.sweeps;
  });
};

TEST_CASE_METHOD(SweepStory, "a sweep reaches its last page while the shards keep changing") {
  options.sync_period = Minutes(1);
  Begin({"a", "b"}, 10, R"({"algorithm": "Rendezvous"})");
  control.LimitPages(1);
  const Handle slow = network.Intercept([&](const Call& call, Fate& fate) {
    if (Sweeps(call, "/widgets") || Sweeps(call, "/configmaps")) fate.reply_delay = Seconds(1);
  });
  // The pin decides where it belongs, whatever becomes of the weights.
  Label("w9", keys.pin, "a");
  Settle();
  referee.Ignore(Check::kOverlap);
  Label("w9", keys.shard, "b");

  for (int second = 0; second < 60 && ShardOf("w9") != "a"; ++second) {
    Annotate("b", kWeightAnnotation, second % 2 == 0 ? "2" : "1");
    world.RunFor(Seconds(1));
  }
  CHECK(ShardOf("w9") == "a");
  Settle();
}

TEST_CASE_METHOD(SweepStory, "a shard that comes and goes without changing placement") {
  const bool cordoned = GENERATE(true, false);
  CAPTURE(cordoned);
  Begin({"a", "b", "c"}, 20, cordoned ? "{}" : R"({"failoverGracePeriod": "1m"})");
  if (cordoned) Annotate("c", kCordonAnnotation, "true");
  Rest();
  for (int round = 0; round < 10; ++round) {
    shard("c").Stop();
    world.RunFor(Seconds(1));
    shard("c").Start();
    world.RunFor(Seconds(3));
  }
  CHECK(cost.sweeps == 0);
  CHECK(cost.patches == 0);
}

TEST_CASE_METHOD(SweepStory, "a pin to a shard that is away takes effect when it is back") {
  Begin({"a", "b"}, 1, R"({"failoverGracePeriod": "1m"})");
  Rest();
  const std::string other = Other(ShardOf("w0"));
  shard(other).Stop();
  world.RunFor(Seconds(1));
  Label("w0", keys.pin, other);
  world.RunFor(Seconds(10));
  shard(other).Start();
  Settle(Seconds(30));
  CHECK(ShardOf("w0-child") == other);
}

TEST_CASE_METHOD(SweepStory, "a resource that cannot be swept holds up no other") {
  Begin({"a"}, 20, R"({"resources": [{"group": "example.com", "resource": "zones"},
    {"group": "example.com", "resource": "widgets",
     "controlledResources": [{"group": "", "resource": "configmaps"}]}]})");
  Rest();
  const std::string resource = GENERATE("configmaps", "zones");
  const bool hangs = GENERATE(false, true);
  CAPTURE(resource, hangs);
  Handle broken = network.Intercept([&](const Call& call, Fate& fate) {
    if (!Sweeps(call, "/" + resource)) return;
    if (hangs) {
      fate.reply_delay = absl::InfiniteDuration();
    } else {
      fate.answer = StatusResponse(500, "conversion webhook is down");
    }
  });
  StartShards({"b"});
  CHECK(Within(Seconds(8), [&] { return CountOn("b") > 0 && Draining().empty(); }));
  world.RunFor(Seconds(50));
  CHECK_THAT(Condition("Ready"), Contains("cannot list " + resource));
  CHECK_FALSE(Settled());
  world.RunFor(Minutes(5));
  CHECK(cost.sweeps <= 3);

  broken.reset();
  Settle();
  CHECK(Within(Minutes(2), [&] { return Settled(); }));
}

TEST_CASE_METHOD(SweepStory, "a list of children that is always slow does not keep sweeps going") {
  const Handle slow = network.Intercept([&](const Call& call, Fate& fate) {
    if (Sweeps(call, "/configmaps")) fate.reply_delay = Seconds(8);
  });
  Begin({"a"}, 20);
  StartShards({"b"});
  Settle();
  Rest();
  world.RunFor(Minutes(5));
  CHECK(cost.lists == 0);
}

TEST_CASE_METHOD(SweepStory, "pinned objects come and go without a list") {
  Begin({"a", "b"}, 20);
  Rest();
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 15; ++i) {
      CreateWidget(absl::StrCat("pinned-", i), {{keys.pin, "a"}});
      world.RunFor(Milliseconds(300));
    }
    Settle();
    for (int i = 0; i < 15; ++i) {
      const std::string name = absl::StrCat("pinned-", i);
      CHECK(ShardOf(name + "-child") == "a");
      REQUIRE(control.store().Delete(WidgetResource(), "shop", name).ok());
      REQUIRE(control.store().Delete(ConfigMapResource(), "shop", name + "-child").ok());
    }
    world.RunFor(Minutes(1));
  }
  CHECK(cost.lists == 0);
  CHECK(cost.patches == 2 * 2 * 15);
}

TEST_CASE_METHOD(SweepStory, "a pin that is set or removed costs one narrow list of children") {
  Begin({"a", "b"}, 20);
  Rest();
  const std::string home = ShardOf("w0");
  const Handle narrow = network.Intercept([&](const Call& call, Fate&) {
    if (call.Parameter("limit").empty() || call.About("/leases")) return;
    CHECK(call.path() == "/api/v1/namespaces/shop/configmaps");
    CHECK_THAT(call.Parameter("labelSelector"), Contains(ShardOf("w0-child") + ")"));
  });
  const Handle order = control.store().Observe([&](const Commit& commit) {
    if (*commit.resource != WidgetResource() || commit.after->label(keys.shard).empty()) return;
    CHECK(ShardOf("w0-child") == commit.after->label(keys.shard));
  });
  Label("w0", keys.pin, Other(home));
  world.RunFor(Minutes(1));
  CHECK(ShardOf("w0") == Other(home));
  Label("w0", keys.pin, nullptr);
  world.RunFor(Minutes(1));
  CHECK(ShardOf("w0") == home);
  CHECK(cost.lists == 2);
  CHECK(cost.patches == 2 * 3);
}

TEST_CASE_METHOD(SweepStory, "many pins share their lists, and need none without children") {
  const bool children = GENERATE(true, false);
  for (const char* name : {"a", "b"}) shard(name).behaviour().creates_children = children;
  Begin({"a", "b"}, 60,
        children ? "{}" : R"({"resources": [{"group": "example.com", "resource": "widgets"}]})");
  Rest();
  for (int i = 0; i < 60; ++i) {
    Label(absl::StrCat("w", i), keys.pin, "a");
    world.RunFor(Milliseconds(20));
  }
  Settle(Seconds(5));
  world.RunFor(Minutes(1));
  CHECK(cost.sweeps == 0);
  CHECK(cost.lists <= (children ? 3 : 0));
}

TEST_CASE_METHOD(SweepStory, "a watch of pins that starts again sees what changed, with no sweep") {
  options.count_objects = false;  // The counts do need one when their watch has expired.
  Begin({"a", "b"}, 2);
  const std::string home = ShardOf("w0");
  for (const char* name : {"w0", "w1"}) Label(name, keys.pin, Other(ShardOf(name)));
  Rest();
  control.Stop();
  Label("w0", keys.pin, nullptr);
  control.Start();
  world.RunFor(Minutes(1));
  CHECK(ShardOf("w0-child") == home);
  CHECK(cost.sweeps == 0);
}

TEST_CASE_METHOD(SweepStory, "a slow rebalance takes two sweeps") {
  int widgets = 60;
  absl::Duration work;
  std::string spec = "{}";
  SECTION("acknowledgements come one by one, over minutes") { work = Minutes(3); }
  SECTION("a budget paces it") {
    work = Seconds(2);
    spec = R"({"maxConcurrentDrains": 1})";
  }
  SECTION("more objects wait for the budget than the queue holds") {
    work = Seconds(1);
    widgets = 1400;
    spec = R"({"maxConcurrentDrains": 20})";
  }
  Begin({"a"}, widgets, spec);
  Rest();
  shard("a").behaviour().work = work;
  StartShards({"b"});
  Settle(Minutes(10));
  CHECK(Settled());
  world.RunFor(Minutes(2));
  CHECK(cost.sweeps == 2);
  CHECK(cost.patches == 3 * CountOn("b"));
}

TEST_CASE_METHOD(SweepStory, "drains that are stuck are checked one by one, and less and less") {
  Begin({"a"}, 20, R"({"maxConcurrentDrains": 1})");
  Rest();
  shard("a").behaviour().acknowledges = false;
  StartShards({"b"});
  world.RunFor(Seconds(28));
  CHECK(EventsAbout("DrainStuck") == "");
  world.RunFor(Seconds(5));
  CHECK(EventsAbout("DrainStuck") != "");

  for (const absl::Duration patience : {Seconds(35), Seconds(7)}) {
    const std::string deleted = Draining().at(0);
    REQUIRE(control.store().Delete(WidgetResource(), "shop", deleted).ok());
    REQUIRE(Within(patience, [&] { return !Draining().empty(); }));
  }
  world.RunFor(Minutes(30));
  CHECK(cost.sweeps == 1);
  CHECK(cost.gets < 20);
  CHECK_FALSE(Settled());
}

TEST_CASE_METHOD(SweepStory, "the periodic sweep goes on beside stuck drains") {
  options.sync_period = Minutes(1);
  Begin({"a"}, 20, R"({"maxConcurrentDrains": 4})");
  shard("a").behaviour().acknowledges = false;
  StartShards({"b"});
  world.RunFor(Seconds(10));
  referee.Ignore(Check::kChildOrder);
  for (const char* owner : {"w1", "w2", "w3"}) {
    const std::string child = absl::StrCat(owner, "-stray");
    Label(owner, keys.pin, "a");
    world.RunFor(Seconds(7));
    control.store()
        .Create(ConfigMapResource(), ChildOf(*Find(owner), child, {{keys.shard, "b"}}))
        .value();
    CHECK(Within(Minutes(1), [&] { return ShardOf(child) == "a"; }));
  }
}

TEST_CASE_METHOD(SweepStory, "objects whose drain is rejected cause no sweeps") {
  Begin({"a"}, 20);
  Rest();
  const Handle policy =
      OnWidgetWrite([](const Call&, Fate& fate) { fate.answer = StatusResponse(422); });
  StartShards({"b"});
  world.RunFor(Minutes(10));
  CHECK(cost.sweeps <= 2);
  CHECK_FALSE(Settled());
}

TEST_CASE_METHOD(SweepStory, "children that stay where they are cost no reads at rest") {
  options.sync_period = Minutes(1);
  Begin({"a"}, 20);
  const auto delete_owners = [&] {
    for (int i = 0; i < 20; ++i) {
      REQUIRE(control.store().Delete(WidgetResource(), "shop", absl::StrCat("w", i)).ok());
    }
  };
  SECTION("their owners are not selected") {
    for (int i = 0; i < 20; ++i) {
      const ObjectPtr owner = Find(absl::StrCat("w", i));
      control.store().Create(ConfigMapResource(), ChildOf(*owner, absl::StrCat("new", i))).value();
    }
    EditRing(R"({"objectSelector": {"matchLabels": {"sharded": "yes"}}})");
  }
  SECTION("the ring is paused") { EditRing(R"({"paused": true})"); }
  SECTION("the ring is paused, and they are orphans") {
    EditRing(R"({"paused": true})");
    delete_owners();
  }
  SECTION("all shards are cordoned, and they are orphans") {
    Annotate("a", kCordonAnnotation, "true");
    delete_owners();
  }
  SECTION("their owners are of no main resource") {
    EditRing(R"({"paused": true, "resources": [{"group": "example.com", "resource": "zones",
      "controlledResources": [{"group": "", "resource": "configmaps"}]}]})");
  }
  StartShards({"b"});
  world.RunFor(Seconds(1));
  if (LeaseOf("a")->whole()["metadata"]["annotations"][kCordonAnnotation].view() == "true") {
    Annotate("b", kCordonAnnotation, "true");
  }
  world.RunFor(Minutes(2));
  cost = {};
  world.RunFor(Minutes(5));
  CHECK(cost.lists > 0);
  CHECK(cost.gets == 0);
  CHECK(cost.patches == 0);
}

TEST_CASE_METHOD(SweepStory, "the child of an owner that is not selected gets its label in time") {
  options.sync_period = Minutes(1);
  Begin({"a"}, 20, R"({"objectSelector": {"matchLabels": {"sharded": "yes"}}})");
  for (int i = 0; i < 20; ++i) {
    const ObjectPtr owner = Find(absl::StrCat("w", i));
    control.store().Create(ConfigMapResource(), ChildOf(*owner, absl::StrCat("c", i))).value();
  }
  world.RunFor(Minutes(3));
  cost = {};
  absl::Duration limit = Minutes(1);
  SECTION("the owner is selected") {
    Label("w0", "sharded", "yes");
    limit = Seconds(1);
  }
  SECTION("the owner is selected, and has a shard already") {
    Label("w0", keys.shard, "a");
    Label("w0", "sharded", "yes");
  }
  SECTION("the owner is deleted") {
    REQUIRE(control.store().Delete(WidgetResource(), "shop", "w0").ok());
  }
  CHECK(Within(limit, [&] { return ShardOf("c0") == "a"; }));
  CHECK(ShardOf("c1").empty());
  CHECK(cost.gets <= 2);
}

}  // namespace
}  // namespace sharder::sim
