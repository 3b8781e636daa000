// Rings that move whole families. The referee checks the order of every move.
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "test/sim/scenarios/story.h"

namespace sharder::sim {
namespace {

// Widgets control widgets, and a shard gives each of them a ConfigMap.
constexpr const char* kFamilies = R"({"partitionBy": "RootOwner", "childrenLeadTime": "1s",
    "resources": [{"group": "example.com", "resource": "widgets", "controlledResources": [
        {"group": "example.com", "resource": "widgets"}, {"group": "", "resource": "configmaps"}]}]})";

struct FamilyStory : Story {
  ObjectPtr CreateMember(const StoredObject& owner, const std::string& name) {
    return control.store().Create(WidgetResource(), ChildOf(owner, name)).value();
  }
  // `name`, which controls name-1, which controls name-2, and so on.
  void CreateChain(const std::string& name, int depth, const Json::Members& labels = {}) {
    ObjectPtr owner = CreateWidget(name, labels);
    for (int level = 1; level < depth; ++level) {
      owner = CreateMember(*owner, absl::StrCat(name, "-", level));
    }
  }
  void SetOwner(const std::string& name, const ObjectPtr& owner) {
    control.store().Patch(WidgetResource(), "shop", name, OwnerPatch(owner.get())).value();
  }
  // "cart" and its two levels of members are on "b".
  void BeginWithCart(absl::string_view edit = "{}") {
    CreateChain("cart", 3, {{keys.pin, "b"}});
    Begin({"a", "b"}, 0, kFamilies);
    EditRing(edit);
    world.RunFor(Seconds(10));
  }
  Handle Refuse(const std::string& path) {
    return network.Intercept([path](const Call& call, Fate& fate) {
      if (call.is_write() && call.About(path)) fate.answer = StatusResponse(403, "it is frozen");
    });
  }
};

TEST_CASE_METHOD(FamilyStory, "families stay together through a join and a failover") {
  const char* partition = GENERATE("RootOwner", "Object", "Namespace", "Cluster");
  CAPTURE(partition);
  for (int i = 0; i < 20; ++i) CreateChain(absl::StrCat("w", i, "x"), 1 + i % 6);
  Begin({"a"}, 0, kFamilies);
  EditRing(absl::StrCat(R"({"partitionBy": ")", partition, R"("})"));
  Settle();
  StartShards({"b", "c"});
  Settle(Seconds(20));
  shard(ShardOf("w5x")).Stop();
  Settle(Seconds(20));
  CHECK(referee.family_order().arrivals_checked() > 20);
  CHECK(Find("w5x-3")->label(keys.next).empty());
}

TEST_CASE_METHOD(FamilyStory, "the order holds wherever a sharder is cut off in a move") {
  const bool failover = GENERATE(false, true);
  const int writes = GENERATE(range(0, 9));
  CAPTURE(failover, writes);
  BeginWithCart();
  const int before = referee.object_writes();
  failover ? shard("b").Stop() : Label("cart", keys.pin, "a");
  static_cast<void>(
      Within(Seconds(10), [&] { return referee.object_writes() >= before + writes; }));
  replica().Crash();
  StartSharder("sharder-2");
  Settle(Seconds(30));
  CHECK(ShardOf("cart-2-child") == "a");
  CHECK(referee.family_order().arrivals_checked() == 5);
}

TEST_CASE_METHOD(FamilyStory, "with one partition, an owner waits for members of a main resource") {
  BeginWithCart(R"({"partitionBy": "Namespace"})");
  Label("cart", keys.pin, nullptr);
  Settle();
  const std::string old_shard = ShardOf("cart");
  const Handle frozen = Refuse("/widgets/cart-2");
  shard(old_shard).Stop();
  world.RunFor(Seconds(30));
  CHECK(ShardOf("cart") == old_shard);
}

TEST_CASE_METHOD(FamilyStory, "a child that cannot be moved holds up its own owner, and says so") {
  BeginWithCart();
  CreateChain("other", 2, {{keys.pin, "b"}});
  Settle();
  Handle frozen = Refuse("/configmaps/cart-1-child");
  shard("b").Stop();
  world.RunFor(Minutes(1));
  CHECK(ShardOf("other") == "a");
  CHECK(ShardOf("cart-1") == "b");
  CHECK(ShardOf("cart") == "b");
  CHECK_THAT(EventsAbout("ChildNotMoved"), Contains("shop/cart\"") && Contains("cart-1-child"));
  CHECK_THAT(Condition("ObjectsAssigned"), Contains("False/"));
  const std::vector<Problem> problems = replica().daemon().MakeReport().rings.at(0).problems;
  CHECK(absl::c_any_of(problems, [](const Problem& problem) {
    return problem.kind == ProblemKind::kChildNotMoved && problem.object == "shop/cart";
  }));

  frozen.reset();
  Settle();
}

TEST_CASE_METHOD(FamilyStory, "without a lead time, a child that cannot be moved is left behind") {
  BeginWithCart(R"({"childrenLeadTime": null})");
  Handle frozen = Refuse("/configmaps/cart-1-child");
  shard("b").Stop();
  CHECK(Within(Seconds(5), [&] { return ShardOf("cart") == "a"; }));
  frozen.reset();
  Settle();
}

TEST_CASE_METHOD(FamilyStory, "a drain that is called off brings back what was acknowledged") {
  BeginWithCart();
  shard("b").behaviour().acknowledges = false;
  Label("cart", keys.pin, "a");
  REQUIRE(Within(Seconds(2), [&] { return Draining().size() == 3; }));
  const Json none = Json::Object({{keys.shard, nullptr}, {keys.drain, nullptr}});
  world.RunFor(Seconds(1));
  control.store()
      .Patch(WidgetResource(), "shop", "cart-2",
             Json::Object({{"metadata", Json::Object({{"labels", none}})}}).text())
      .value();
  world.RunFor(Minutes(1));
  CHECK(ShardOf("cart-2").empty());
  CHECK(ShardOf("cart-2-child") == "b");
  CHECK_THAT(Condition("ObjectsAssigned"), Contains("False/") && Contains("cart-2"));

  Label("cart", keys.pin, "b");
  Settle(Seconds(10));
}

TEST_CASE_METHOD(FamilyStory, "a shard does not come back to an owner whose children have left") {
  BeginWithCart(R"({"childrenLeadTime": "40s"})");
  shard("b").Stop();
  REQUIRE(Within(Seconds(2), [&] { return ShardOf("cart-2-child") == "a"; }));
  shard("b").Start();
  REQUIRE(Within(Minutes(3), [&] { return shard("b").leading() || ShardOf("cart") == "a"; }));
  CHECK(ShardOf("cart") == "a");
}

TEST_CASE_METHOD(FamilyStory, "an object that is adopted or orphaned changes family") {
  options.sync_period = Minutes(1);
  BeginWithCart();
  CreateChain("stray", 2, {{keys.pin, "a"}});
  Settle();
  SetOwner("stray", Find("cart-2"));
  CHECK(Within(Seconds(75), [&] { return ShardOf("stray") == "b"; }));
  CHECK(ShardOf("stray-1-child") == "b");

  SetOwner("stray", nullptr);
  CHECK(Within(Seconds(75), [&] { return ShardOf("stray") == "a"; }));
  CHECK(ShardOf("stray-1-child") == "a");
}

TEST_CASE_METHOD(FamilyStory, "objects on a cycle, or with no owner left, go by their own keys") {
  options.sync_period = Minutes(1);
  for (int i = 0; i < 8; ++i) CreateChain(absl::StrCat("w", i, "x"), 4);
  Begin({"a", "b"}, 0, kFamilies);
  for (int i = 0; i < 4; ++i)
    SetOwner(absl::StrCat("w", i, "x"), Find(absl::StrCat("w", i, "x-2")));
  for (int i = 4; i < 8; ++i) {
    control.store().Delete(WidgetResource(), "shop", absl::StrCat("w", i, "x")).value();
  }
  REQUIRE(Misplaced() != "");
  Settle();

  // That is found out once.
  world.RunFor(Minutes(3));
  const int reads = control.CountRequests("get", "widgets.example.com");
  world.RunFor(Minutes(5));
  CHECK(control.CountRequests("get", "widgets.example.com") == reads);

  for (int i = 0; i < 4; ++i) SetOwner(absl::StrCat("w", i, "x"), nullptr);
  Settle();
  shard("a").Stop();
  Settle(Seconds(20));
}

TEST_CASE_METHOD(FamilyStory, "old news of an owner does not take its children from it") {
  shard("a").behaviour().creates_children = shard("b").behaviour().creates_children = false;
  const ObjectPtr cart = CreateWidget("cart", {{keys.pin, "a"}});
  control.store().Create(ConfigMapResource(), ChildOf(*cart, "child", {{keys.shard, "b"}})).value();
  const Handle slow = network.Intercept([](const Call& call, Fate& fate) {
    if (call.is_list() && call.About("/shop/configmaps")) fate.reply_delay = Seconds(10);
    fate.on_data = [widgets = call.About("/widgets")](std::string& data) {
      if (widgets) data.clear();
    };
  });
  CreateRing(kFamilies);
  StartShards({"a", "b"});
  StartSharder();
  world.RunFor(Seconds(1));
  Label("cart", keys.pin, "b");
  Label("cart", keys.shard, "b");
  CHECK_FALSE(Within(Seconds(30), [&] { return ShardOf("child") != "b"; }));
}

TEST_CASE_METHOD(FamilyStory, "heads that cannot be written keep no other family from moving") {
  for (const char* name : {"frozen1", "frozen2", "frozen3"}) CreateWidget(name, {{keys.pin, "b"}});
  CreateChain("cart", 2, {{keys.pin, "c"}});
  Begin({"a", "b", "c"}, 0, kFamilies);
  const Handle frozen = Refuse("/widgets/frozen");
  shard("b").Stop();
  world.RunFor(Seconds(10));
  shard("c").Stop();
  CHECK(Within(Seconds(5), [&] { return ShardOf("cart") == "a"; }));
}

TEST_CASE_METHOD(FamilyStory, "a member that waits for the budget goes with its head") {
  for (const char* name : {"w1", "w2", "w3"}) {
    CreateMember(*CreateWidget(name, {{keys.pin, "a"}}), absl::StrCat(name, "-1"));
    Label(absl::StrCat(name, "-1"), keys.pin, "b");
  }
  Begin({"a", "b", "c"}, 0, R"({"maxConcurrentDrains": 1})");
  shard("b").behaviour().acknowledges = false;
  EditRing(kFamilies);
  world.RunFor(Seconds(5));
  Label("w3", keys.pin, "c");
  world.RunFor(Seconds(40));
  CHECK_FALSE(Find("w3-1")->label(keys.drain).empty());
  shard("b").behaviour().acknowledges = true;
  Settle();
}

TEST_CASE_METHOD(FamilyStory,
                 "a ring settles when its selector leaves out an owner with children") {
  const ObjectPtr cart = CreateWidget("cart");
  for (const char* name : {"one", "two"}) {
    control.store().Create(ConfigMapResource(), ChildOf(*cart, name)).value();
  }
  Begin({"a"}, 0, kFamilies);
  EditRing(R"({"objectSelector": {"matchLabels": {"tier": "web"}}})");
  world.RunFor(Minutes(1));
  CHECK(replica().daemon().MakeReport().rings.at(0).clusters.at(0).settled);
}

TEST_CASE_METHOD(FamilyStory, "a new member waits quietly for a head that cannot be placed yet") {
  const Handle fault = network.Intercept([](const Call& call, Fate& fate) {
    if (call.About("/apis/broken.example")) fate.answer = StatusResponse(503);
  });
  CreateRing(R"({"partitionBy": "RootOwner", "resources": [
      {"group": "broken.example", "resource": "things"},
      {"group": "example.com", "resource": "widgets"}]})");
  StartShards({"a"});
  StartSharder();
  world.RunFor(Seconds(30));
  const char* head = R"({"metadata": {"name": "head", "ownerReferences": [{"controller": true,
      "apiVersion": "broken.example/v1", "kind": "Thing", "name": "t", "uid": "1"}]}})";
  CreateMember(*control.store().Create(WidgetResource(), head, {}, "shop").value(), "member");
  world.RunFor(Minutes(1));
  CHECK_THAT(EventsAbout("OwnerUnassigned"), Contains("shop/member"));
}

TEST_CASE_METHOD(FamilyStory, "the move budget counts families") {
  for (int i = 0; i < 10; ++i) CreateChain(absl::StrCat("w", i, "x"), 3);
  Begin({"a"}, 0, kFamilies);
  EditRing(R"({"maxConcurrentDrains": 2})");
  shard("a").behaviour().acknowledges = false;
  StartShards({"b"});
  world.RunFor(Seconds(20));
  CHECK(Draining().size() == 3);

  shard("a").behaviour().acknowledges = true;
  Settle();
}

TEST_CASE_METHOD(FamilyStory,
                 "a family that is held up uses only its shard's share of the budget") {
  CreateChain("other", 2, {{keys.pin, "c"}});
  shard("c").Start();
  BeginWithCart(R"({"maxConcurrentDrains": 1})");
  Handle frozen = Refuse("/configmaps/cart-1-child");
  Label("cart", keys.pin, "a");
  world.RunFor(Seconds(5));
  Label("other", keys.pin, "a");
  CHECK_FALSE(Within(Seconds(20), [&] { return ShardOf("other") != "c"; }));
  CHECK(Within(Minutes(1), [&] { return ShardOf("other") == "a"; }));
  frozen.reset();
  Settle();
}

TEST_CASE_METHOD(FamilyStory, "many families, and a large one, fail over with few lists") {
  shard("a").behaviour().creates_children = shard("b").behaviour().creates_children = false;
  for (int i = 0; i < 1200; ++i) CreateChain(absl::StrCat("w", i, "x"), 2);
  const ObjectPtr large = CreateWidget("large");
  for (int i = 0; i < 1000; ++i) {
    control.store().Create(ConfigMapResource(), ChildOf(*large, absl::StrCat("c", i))).value();
  }
  Begin({"b"}, 0, kFamilies);
  world.RunFor(Seconds(10));
  const int lists = control.CountRequests("list", "widgets.example.com");
  shard("b").Stop();
  shard("a").Start();
  Settle(Seconds(30));
  CHECK(control.CountRequests("list", "widgets.example.com") - lists < 80);
}

TEST_CASE_METHOD(FamilyStory, "a large failover reads few members, and misses no orphan") {
  shard("a").behaviour().creates_children = shard("b").behaviour().creates_children = false;
  constexpr int kRoots = 3000;
  for (int i = 0; i < kRoots; ++i) {
    const ObjectPtr root = CreateWidget(absl::StrCat("w", i, "x"), {{keys.shard, "b"}});
    const std::string member = ChildOf(*root, absl::StrCat("w", i, "x-1"), {{keys.shard, "b"}});
    control.store().Create(WidgetResource(), member).value();
  }
  control.store().Delete(WidgetResource(), "shop", "w999x").value();
  Begin({"b"}, 0, kFamilies);
  const int reads = control.CountRequests("get", "widgets.example.com");
  shard("b").Stop();
  shard("a").Start();
  Settle(Seconds(40));
  CHECK(control.CountRequests("get", "widgets.example.com") - reads < kRoots * 3 / 2);
}

TEST_CASE_METHOD(Story, "a new child in a settled ring costs one write and no read") {
  const std::string spec =
      GENERATE("{}", R"({"childrenLeadTime": "1s"})", R"({"partitionBy": "RootOwner"})");
  CAPTURE(spec);
  CreateWidget("pinned", {{keys.pin, "a"}});
  Begin({"a", "b"}, 5, spec);
  world.RunFor(Seconds(10));
  const int reads = control.CountRequests("get", "widgets.example.com");
  const int writes = referee.object_writes();
  for (int i = 0; i < 20; ++i) CreateWidget(absl::StrCat("new", i));
  Settle();
  CHECK(control.CountRequests("get", "widgets.example.com") == reads);
  CHECK(referee.object_writes() == writes + 40);
}

TEST_CASE_METHOD(Story,
                 "a child that is placed by its key is put right when its owner's pin shows") {
  const std::string spec = GENERATE("{}", R"({"partitionBy": "RootOwner"})");
  CAPTURE(spec);
  Begin({"a", "b"}, 0, spec);
  world.RunFor(Seconds(10));
  network.Break([](const Call& call) { return call.is_watch() && call.About("/widgets"); });
  const Handle late = network.Intercept([](const Call& call, Fate& fate) {
    if (WatchesWidgets(call)) fate.request_delay = Seconds(1);
  });
  world.RunFor(Milliseconds(100));
  for (int i = 0; i < 10; ++i) {
    CreateWidget(absl::StrCat("new", i), {{keys.pin, "a"}, {keys.shard, "a"}});
  }
  world.RunFor(Milliseconds(500));
  REQUIRE(Misplaced() != "");
  Settle(Seconds(3));
}

TEST_CASE_METHOD(FamilyStory, "a cycle ends at an object that the objectSelector leaves out") {
  for (int i = 0; i < 10; ++i) {
    const std::string name = absl::StrCat("w", i, "x");
    CreateChain(name, 3);
    for (const char* selected : {"-1", "-2"}) Label(name + selected, "tier", "web");
    SetOwner(name, Find(name + "-2"));
  }
  CreateRing(kFamilies);
  EditRing(R"({"objectSelector": {"matchLabels": {"tier": "web"}}})");
  StartShards({"a", "b", "c"});
  StartSharder();
  Settle();
  for (int i = 0; i < 10; ++i)
    CHECK(ShardOf(absl::StrCat("w", i, "x-2")) == ShardOf(absl::StrCat("w", i, "x-1")));
}

TEST_CASE_METHOD(FamilyStory,
                 "a member that turns out to be on its head's cycle is not left behind") {
  shard("a").behaviour().acknowledges = false;
  const ObjectPtr head = CreateWidget("head");
  CreateWidget("member", {{keys.shard, "a"}, {keys.pin, "b"}});
  SetOwner("member", head);
  SetOwner("head", Find("member"));
  CreateRing(kFamilies);
  EditRing(R"({"partitionBy": "Object"})");
  StartShards({"a", "b"});
  world.RunFor(Seconds(1));
  StartSharder();
  world.RunFor(Seconds(GENERATE(3, 7, 12)));
  shard("a").behaviour().acknowledges = true;
  Settle(Seconds(50));
  CHECK(ShardOf("member") == "b");
}

TEST_CASE_METHOD(FamilyStory, "a member that was left to a search is not lost if a cycle closes") {
  const ObjectPtr head = CreateWidget("head");
  CreateWidget("member");
  SetOwner("member", head);
  int reads = 0;
  const Handle slow = network.Intercept([&](const Call& call, Fate& fate) {
    if (call.About("/widgets/head") && reads++ == 0) fate.request_delay = Seconds(2);
  });
  CreateRing(kFamilies);
  StartShards({"a"});
  StartSharder();
  world.RunFor(Seconds(1));
  SetOwner("head", Find("member"));
  Settle(Seconds(40));
}

TEST_CASE_METHOD(FamilyStory, "a member that was left to a search outlives its owner's orphaning") {
  CreateChain("w", 3);
  int reads = 0;
  const Handle slow = network.Intercept([&](const Call& call, Fate& fate) {
    if (absl::EndsWith(call.path(), "/widgets/w") && reads++ == 0) fate.request_delay = Seconds(2);
  });
  CreateRing(kFamilies);
  StartShards({"a"});
  StartSharder();
  world.RunFor(Seconds(1));
  SetOwner("w-1", nullptr);
  Settle(Seconds(40));
}

TEST_CASE_METHOD(FamilyStory, "a member that waits for its head leaves it the budget") {
  BeginWithCart(R"({"partitionBy": "Object", "maxConcurrentDrains": 1})");
  Label("cart-1", keys.pin, "b");
  Settle();
  shard("b").behaviour().acknowledges = false;
  Label("cart-1", keys.pin, "a");
  world.RunFor(Seconds(2));
  Label("cart", keys.pin, "a");
  world.RunFor(Seconds(2));
  shard("b").behaviour().acknowledges = true;
  Settle();
}

TEST_CASE_METHOD(FamilyStory, "the late reply to a member's drain is not taken for its arrival") {
  CreateChain("cart", 2, {{keys.pin, "b"}});
  Begin({"a", "b", "c"}, 0, kFamilies);
  world.RunFor(Seconds(10));
  int writes = 0;
  const Handle slow = network.Intercept([&](const Call& call, Fate& fate) {
    const bool about_member =
        call.from == "sharder-1" && absl::EndsWith(call.path(), "/widgets/cart-1");
    if (about_member && call.is_write() && writes++ == 0) fate.reply_delay = Seconds(4);
  });
  Label("cart", keys.pin, "a");
  // Each change of the shards has the move reconsidered, and it starts again with a search.
  for (const auto& [pin, joins] : {std::pair("c", "d"), std::pair("a", "e")}) {
    world.RunFor(Milliseconds(400));
    Label("cart", keys.pin, pin);
    StartShards({joins});
  }
  Settle();
}

TEST_CASE_METHOD(FamilyStory, "a new child asks only once for a head that a move has claimed") {
  BeginWithCart(R"({"childrenLeadTime": "40s"})");
  shard("b").Stop();
  world.RunFor(Seconds(35));
  // To the move, cart-1 is still a member. To the child's reads, it is on a cycle, and a root.
  network.Silence(WatchesWidgets);
  SetOwner("cart", Find("cart-1"));
  control.store().Create(ConfigMapResource(), ChildOf(*Find("cart-2"), "late")).value();
  Settle(Minutes(4));
}

TEST_CASE_METHOD(FamilyStory, "a child stays with a member that another sharder has just placed") {
  CreateChain("cart", 4, {{keys.pin, "b"}});
  Begin({"a", "b"}, 0, kFamilies);
  world.RunFor(Seconds(10));
  Label("cart", keys.pin, "a");
  REQUIRE(Within(Seconds(10), [&] { return ShardOf("cart-3-child") == "a"; }));
  // The other sharder has not seen the new pin.
  Label("cart-1", keys.shard, "b");
  REQUIRE(Within(Minutes(1), [&] { return ShardOf("cart-1-child") == "a"; }));
  CHECK(ShardOf("cart-1") != "b");
  Settle();
}

TEST_CASE_METHOD(FamilyStory,
                 "a member that turns up on a third shard has its children looked for") {
  BeginWithCart();
  shard("b").Stop();
  REQUIRE(Within(Seconds(10), [&] { return ShardOf("cart-2-child") == "a"; }));
  // Another sharder has taken both to a shard that this one does not know.
  const std::string to_c = LabelPatch(keys.shard, "c");
  control.store().Patch(ConfigMapResource(), "shop", "cart-2-child", to_c).value();
  Label("cart-2", keys.shard, "c");
  REQUIRE(Within(Minutes(1), [&] { return ShardOf("cart-2") == "a"; }));
  CHECK(ShardOf("cart-2-child") == "a");
  Settle();
}

TEST_CASE_METHOD(Story, "a late reply to the read of a head does not take its children from it") {
  const bool watch_is_silent = GENERATE(false, true);
  const std::string other = GENERATE("a", "c");
  CAPTURE(watch_is_silent, other);
  CreateWidget("cart", {{keys.pin, "b"}});
  Begin({"a", "b", "c"}, 0, R"({"childrenLeadTime": "1s"})");
  world.RunFor(Seconds(10));
  int reads = 0;
  const Handle slow = network.Intercept([&](const Call& call, Fate& fate) {
    if (!absl::EndsWith(call.path(), "/widgets/cart") || call.is_write()) return;
    fate.reply_delay = watch_is_silent ? Seconds(8) : Seconds(2);
    ++reads;
  });
  shard("b").Stop();
  // One read is the head's own, and the other is for its child.
  REQUIRE(Within(Seconds(5), [&] { return reads == 2; }));
  world.RunFor(Milliseconds(100));
  if (watch_is_silent) network.Silence(WatchesWidgets);

  // Another sharder sees the shards otherwise, and is done first.
  EditRing(R"({"paused": true})");
  const std::string patch = LabelPatch(keys.shard, other);
  control.store().Patch(ConfigMapResource(), "shop", "cart-child", patch).value();
  Label("cart", keys.shard, other);
  world.RunFor(Seconds(30));
  CHECK(ShardOf("cart-child") == other);
}

TEST_CASE_METHOD(Story, "children are looked for again if their owner has been elsewhere since") {
  Begin({"a"}, 1, R"({"childrenLeadTime": "3s"})");
  Label("w0", keys.next, "a");
  Label("w0", keys.shard, nullptr);
  world.RunFor(Seconds(1));
  // A second sharder knows of a shard that this one has yet to see.
  const std::string to_b = LabelPatch(keys.shard, "b");
  control.store().Patch(ConfigMapResource(), "shop", "w0-child", to_b).value();
  Label("w0", keys.shard, "b");
  world.RunFor(Seconds(5));
  Label("w0", keys.shard, nullptr);
  REQUIRE(Within(Minutes(1), [&] { return ShardOf("w0") == "a"; }));
  CHECK(ShardOf("w0-child") == "a");
}

TEST_CASE_METHOD(Story, "no child goes ahead of an owner that cannot be read") {
  Begin({"a", "b"}, 10, R"({"childrenLeadTime": "1s"})");
  Handle unreadable = network.Intercept([](const Call& call, Fate& fate) {
    if (!call.is_write() && call.About("/widgets/w")) fate.answer = StatusResponse(500);
  });
  const int writes = referee.object_writes();
  shard("b").Stop();
  world.RunFor(Seconds(20));
  CHECK(referee.object_writes() == writes);
  unreadable.reset();
  Settle();
}

TEST_CASE_METHOD(Story, "a read of an owner counts if it shows what our slow write has made") {
  Begin({"a"}, 0, R"({"partitionBy": "RootOwner"})");
  world.RunFor(Seconds(10));
  const Handle slow = network.Intercept([](const Call& call, Fate& fate) {
    if (call.About("/widgets/cart")) fate.reply_delay = Seconds(4);
  });
  CreateWidget("cart", {{keys.pin, "a"}});
  world.RunFor(Seconds(15));
  Settle();
  CHECK(control.CountRequests("get", "widgets.example.com") == 1);
}

}  // namespace
}  // namespace sharder::sim
