// How objects get their first shard, and which objects a ring covers.
#include "absl/strings/match.h"
#include "test/sim/scenarios/story.h"

namespace sharder::sim {
namespace {

TEST_CASE_METHOD(Story, "a new object is labelled at once, with one write") {
  Begin({"a", "b", "c"}, 0);
  CreateWidget("cart", {{"tier", "web"}});

  REQUIRE(Within(Milliseconds(10), [&] { return !ShardOf("cart").empty(); }));
  Settle();
  CHECK(control.CountRequests("patch", "widgets.example.com") == 1);
  CHECK(ShardOf("cart-child") == ShardOf("cart"));
}

TEST_CASE_METHOD(Story, "an object with a generated name is labelled") {
  Begin({"a", "b"}, 0);
  const ObjectPtr widget =
      control.store()
          .Create(WidgetResource(), R"({"metadata":{"generateName":"cart-"}})", {}, "shop")
          .value();
  Settle(Seconds(1));
  CHECK(ShardOf(widget->meta().name) != "");
}

TEST_CASE_METHOD(Story, "owners and children that are older than the sharder are all labelled") {
  for (int i = 0; i < 600; ++i) {
    const ObjectPtr owner = CreateWidget(absl::StrCat("w", i));
    control.store()
        .Create(ConfigMapResource(), ChildOf(*owner, absl::StrCat("w", i, "-child")))
        .value();
  }
  Begin({"a", "b", "c"}, 0);

  CHECK(referee.object_writes() == 1200);
  for (const char* name : {"a", "b", "c"}) CHECK(CountOn(name) > 100);
}

TEST_CASE_METHOD(Story, "objects wait for the ring and for its first shard") {
  CreateWidgets(5);
  StartSharder();
  world.RunFor(Seconds(5));
  CreateRing();
  world.RunFor(Seconds(5));
  CHECK_THAT(Condition("ShardsAvailable"), Contains("False/NoShardAvailable"));
  CHECK(control.CountRequests("watch", "widgets.example.com") == 0);

  StartShards({"a"});
  Settle(Seconds(1));
  CHECK(CountOn("a") == 5);
  CHECK_THAT(Condition("ShardsAvailable"), Contains("True/"));
}

TEST_CASE_METHOD(Story, "a restarted sharder writes nothing, and an idle one only renews watches") {
  Begin({"a", "b"}, 20);
  world.RunFor(Seconds(30));
  int writes = 0;
  int lists = 0;
  const Handle count = network.Intercept([&](const Call& call, Fate&) {
    if (call.is_write() && !call.About("accessreviews")) ++writes;
    if (!call.is_write() && !call.is_watch()) ++lists;
  });
  replica().Crash();
  StartSharder();
  world.RunFor(Minutes(1));
  lists = 0;
  world.RunFor(Minutes(10));

  CHECK(writes == 0);
  CHECK(lists == 0);
}

TEST_CASE_METHOD(Story, "objects are read as metadata only") {
  int whole = 0;
  const Handle count = network.Intercept([&](const Call& call, Fate&) {
    if (!call.About("/widgets") && !call.About("/configmaps")) return;
    if (!absl::StrContains(call.Header("Accept"), "PartialObjectMetadata")) ++whole;
  });
  Begin({"a"}, 10);
  StartShards({"b"});
  Settle();
  CHECK(whole == 0);
}

TEST_CASE_METHOD(Story, "a child of a cluster-scoped owner goes with it") {
  for (int i = 0; i < 10; ++i) CreateObject(control, ZoneResource(), "", absl::StrCat("z", i));
  Begin({"a", "b", "c"}, 0, R"({"resources": [{"group": "example.com", "resource": "zones",
          "controlledResources": [{"group": "", "resource": "configmaps"}]}]})");

  for (const ObjectPtr& zone : control.store().List(ZoneResource())) {
    CHECK(ShardOf(zone->meta().name + "-child") == zone->label(keys.shard));
  }
}

TEST_CASE_METHOD(Story,
                 "a child whose owner is gone is placed by its key, and one with none is not") {
  const ObjectPtr owner = CreateWidget("gone");
  control.store().Create(ConfigMapResource(), ChildOf(*owner, "orphan")).value();
  control.store().Delete(WidgetResource(), "shop", "gone").value();
  CreateObject(control, ConfigMapResource(), "shop", "settings");
  Begin({"a", "b"}, 0);

  CHECK(ShardOf("orphan") != "");
  CHECK(ShardOf("settings") == "");
}

TEST_CASE_METHOD(Story, "a child that its shard has labelled is not written") {
  shard("a").behaviour().labels_children = true;
  Begin({"a"}, 5);
  CHECK(ShardOf("w0-child") == "a");
  CHECK(control.CountRequests("patch", "configmaps") == 0);
}

TEST_CASE_METHOD(Story,
                 "objects follow their namespace into the selection, and keep their labels") {
  CreateWidgets(3, "blog");
  CreateWidgets(3, "kube-system");
  const auto set_team = [&](const Json& team) {
    control.store().Patch(NamespaceResource(), "", "blog", LabelPatch("team", team)).value();
  };
  Begin({"a"}, 0, R"({"namespaceSelector": {"matchLabels": {"team": "web"}}})");
  CHECK(CountOn("a") == 0);

  set_team("web");
  REQUIRE(Within(Seconds(1), [&] { return CountOn("a") == 3; }));

  set_team(nullptr);
  world.RunFor(Seconds(1));
  CreateObject(control, WidgetResource(), "blog", "late");
  world.RunFor(Minutes(1));
  CHECK(CountOn("a") == 3);
}

TEST_CASE_METHOD(Story, "an objectSelector picks owners, and their children follow") {
  control.store().Create(ConfigMapResource(), ChildOf(*CreateWidget("cart"), "cart-child")).value();
  Begin({"a"}, 0, R"({"objectSelector": {"matchLabels": {"tier": "web"}}})");
  CHECK(ShardOf("cart") == "");
  CHECK(ShardOf("cart-child") == "");

  Label("cart", "tier", "web");
  Settle(Seconds(30));
  CHECK(ShardOf("cart-child") == "a");
}

TEST_CASE_METHOD(Story, "partitioning by namespace keeps a chain of owners on one shard") {
  CreateWidgets(10);
  const ObjectPtr middle =
      control.store().Create(ConfigMapResource(), ChildOf(*Find("w0"), "middle")).value();
  control.store().Create(ConfigMapResource(), ChildOf(*middle, "leaf")).value();
  Begin({"a", "b", "c"}, 0, R"({"partitionBy": "Namespace"})");

  CHECK(CountOn(ShardOf("w0")) == 10);
  CHECK(ShardOf("middle") == ShardOf("w0"));
  CHECK(ShardOf("leaf") == ShardOf("w0"));
}

TEST_CASE_METHOD(Story, "an object that is written all the time is still assigned and drained") {
  int count = 0;
  const Handle race = OnWidgetWrite([&](const Call&, Fate&) {
    const std::string patch = absl::StrCat(R"({"spec":{"count":)", ++count, "}}");
    control.store().Patch(WidgetResource(), "shop", "w0", patch).value();
  });
  Begin({"a", "b"}, 1);
  const char* other = ShardOf("w0") == "a" ? "b" : "a";

  Label("w0", keys.pin, other);
  Settle(Seconds(30));
  CHECK(ShardOf("w0") == other);
}

TEST_CASE_METHOD(Story, "an object that can never be patched is reported and holds up no other") {
  int attempts = 0;
  const Handle policy = OnWidgetWrite([&](const Call& call, Fate& fate) {
    if (!call.About("/locked")) return;
    ++attempts;
    fate.answer = StatusResponse(422, "denied by policy");
  });
  options.concurrent_moves = 1;
  Begin({"a"}, 0);
  CreateWidget("locked");
  CreateWidgets(20);

  CHECK(Within(Seconds(1), [&] { return CountOn("a") == 20; }));
  world.RunFor(Minutes(10));
  CHECK_THAT(EventsAbout("PatchRejected"), Contains("shop/locked") && Contains("denied by policy"));
  CHECK(attempts < 50);
}

TEST_CASE_METHOD(Story, "a label that another writer keeps dropping is repaired with backoff") {
  Begin({"a"}, 1);
  int repairs = 0;
  const auto replace = [&] {
    control.store()
        .Update(WidgetResource(), "shop", "w0", R"({"metadata":{"name":"w0"}})", {"test", "gitops"})
        .value();
  };
  Handle fight = control.store().Observe([&](const Commit& commit) {
    if (commit.writer != "sharder-1" || *commit.resource != WidgetResource()) return;
    ++repairs;
    world.Post(Milliseconds(10), replace);
  });
  replace();
  world.RunFor(Minutes(5));

  CHECK(repairs > 3);
  CHECK(repairs < 50);
  CHECK_THAT(EventsAbout("LabelOverwritten"), Contains("gitops"));
  fight.reset();
  Settle(Minutes(5));
}

}  // namespace
}  // namespace sharder::sim
