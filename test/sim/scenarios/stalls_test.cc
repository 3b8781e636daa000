// What holds up some objects holds up no others, and is reported within a minute.
#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "test/sim/scenarios/story.h"

namespace sharder::sim {
namespace {

constexpr const char* kTwoMainResources = R"({"resources": [
    {"group": "example.com", "resource": "widgets"}, {"group": "example.com", "resource": "zones"}]})";

struct StallStory : Story {
  int CountZonesOn(absl::string_view shard, const LabelKeys& ring_keys) {
    const std::vector<ObjectPtr> zones = control.store().List(ZoneResource());
    return static_cast<int>(std::count_if(zones.begin(), zones.end(), [&](const ObjectPtr& zone) {
      return zone->label(ring_keys.shard) == shard;
    }));
  }

  // The report is what the metrics and `sharderctl problems` are made from.
  void ExpectStall(const std::string& reason, const std::string& text) {
    CHECK_THAT(Condition("Ready"), Contains("True/"));
    CHECK_THAT(Condition("ObjectsAssigned"), Contains("False/") && Contains(text));
    CHECK_THAT(EventsAbout(reason), Contains("no live shard") && Contains(text));
    const std::vector<Problem> problems = replica().daemon().MakeReport().rings.at(0).problems;
    CHECK(std::any_of(problems.begin(), problems.end(), [&](const Problem& problem) {
      return ProblemName(problem.kind) == reason && problem.stalled > 0;
    }));
  }
  void ExpectRecovery() {
    Settle(Minutes(3));
    world.RunFor(Seconds(3));
    CHECK_THAT(Condition("ObjectsAssigned"), Contains("True/"));
  }
};

TEST_CASE_METHOD(StallStory, "a resource whose writes are slow or refused holds up no other") {
  const bool same_ring = GENERATE(true, false);
  const int fault = GENERATE(10, 30, 403, 429, 500);  // Seconds, or a status.
  CAPTURE(same_ring, fault);
  const std::string ring = same_ring ? kRing : "zones";
  if (!same_ring) {
    CreateRing(R"({"resources": [{"group": "example.com", "resource": "zones"}]})", ring);
  }
  const std::string stays = same_ring ? "a" : "y";
  shard("z", ring).Start();
  for (int i = 0; i < 20; ++i) CreateObject(control, ZoneResource(), "", absl::StrCat("z", i));
  Begin({"a"}, 0, same_ring ? kTwoMainResources : "{}");
  shard(stays, ring).Start();
  Settle();

  const Handle webhook = OnWidgetWrite([&](const Call&, Fate& fate) {
    if (fault < 100) {
      fate.server_delay = Seconds(fault);
      return;
    }
    fate.answer = StatusResponse(fault);
    if (fault == 429) (*fate.answer)->retry_after = Seconds(2);
    fate.reply_delay = Milliseconds(500);
  });
  CreateWidgets(600);
  world.RunFor(Seconds(3));

  const LabelKeys ring_keys = LabelKeys::ForRing(ring);
  const ObjectPtr zone = CreateObject(control, ZoneResource(), "", "new");
  CHECK(Within(Milliseconds(20), [&] {
    return !control.store().Get(ZoneResource(), "", "new")->label(ring_keys.shard).empty();
  }));
  REQUIRE(CountZonesOn("z", ring_keys) > 0);
  shard("z", ring).Stop();
  CHECK(Within(Seconds(1), [&] { return CountZonesOn(stays, ring_keys) == 21; }));
}

TEST_CASE_METHOD(StallStory, "objects that wait for a fence are reported") {
  Begin({"a", "b"}, 10);
  Handle forbid = network.Intercept([](const Call& call, Fate& fate) {
    if (call.from != "sharder-1" || !call.is_write() || !call.About("/leases/b")) return;
    fate.answer = StatusResponse(500, "leases are broken");
  });
  shard("b").Stop();
  world.RunFor(Seconds(55));
  ExpectStall("CannotFence", "shard \"b\" is not fenced");
  forbid.reset();
  ExpectRecovery();
}

TEST_CASE_METHOD(StallStory, "objects that wait for their write are reported, with the cause") {
  shard("a").behaviour().creates_children = false;
  Fate doom;
  int count = 3;
  std::string reason;
  std::string text;
  SECTION("patches are rejected, and Events about single objects have used up their allowance") {
    doom.answer = StatusResponse(403, "change freeze");
    count = 30;
    reason = "PatchRejected";
    text = "change freeze";
  }
  SECTION("patches get no reply") {
    doom.request_delay = absl::InfiniteDuration();
    reason = "PatchRejected";
    text = "keep failing";
  }
  SECTION("the server asks for a pause") {
    doom.answer = StatusResponse(429);
    (*doom.answer)->retry_after = Minutes(1);
    reason = "Throttled";
    text = "429";
  }
  SECTION("patches are slow") {
    doom.server_delay = Seconds(4);
    count = 2000;
    reason = "SlowWrites";
    text = "admission webhooks";
  }
  SECTION("there is a limit on requests") {
    options.qps = 2;
    count = 150;
    reason = "Backlog";
    text = "clientConnection.qps";
  }
  Begin({"a"}, 0);
  Handle fault = OnWidgetWrite([&](const Call&, Fate& fate) { fate = doom; });
  CreateWidgets(count);
  world.RunFor(Seconds(40));
  CHECK_THAT(Condition("ObjectsAssigned"), Contains("True/"));
  world.RunFor(Seconds(12));
  ExpectStall(reason, text);
  fault.reset();
  ExpectRecovery();
}

TEST_CASE_METHOD(StallStory,
                 "objects behind a paused list are reported, though none is queued long") {
  shard("a").behaviour().creates_children = false;
  options.qps = 30;
  CreateRing();
  CreateWidgets(2000);
  StartShards({"a"});
  StartSharder();
  world.RunFor(Seconds(55));
  ExpectStall("Backlog", "some widgets.example.com");
  ExpectRecovery();
}

TEST_CASE_METHOD(StallStory, "a child that waits for its owner is reported along with the owner") {
  Begin({"a"}, 0);
  Handle policy = OnWidgetWrite(
      [](const Call&, Fate& fate) { fate.answer = StatusResponse(422, "denied by policy"); });
  control.store().Create(ConfigMapResource(), ChildOf(*CreateWidget("cart"), "cart-child")).value();
  world.RunFor(Seconds(55));
  ExpectStall("OwnerUnassigned", "its owner, widgets.example.com \"shop/cart\"");
  ExpectStall("PatchRejected", "denied by policy");
  policy.reset();
  ExpectRecovery();
}

TEST_CASE_METHOD(Story, "a child that changes faster than its owner can be read gets its shard") {
  const ObjectPtr owner = CreateWidget("cart", {{keys.pin, "a"}});
  Begin({"a", "b"}, 0);
  const Handle far = network.Intercept([](Call& call, Fate& fate) {
    if (call.About("/namespaces/shop/")) fate.request_delay = Milliseconds(150);
  });
  const Json::Members labels = GENERATE_COPY(Json::Members{}, Json::Members{{keys.shard, "b"}});
  shard("b").Stop();
  control.store().Create(ConfigMapResource(), ChildOf(*owner, "busy", labels)).value();
  int ticks = 0;
  const Handle writer = world.Every(Milliseconds(100), [&] {
    const std::string patch = LabelPatch("tick", absl::StrCat(++ticks));
    control.store().Patch(ConfigMapResource(), "shop", "busy", patch).value();
  });
  CHECK(Within(Seconds(5), [&] { return ShardOf("busy") == "a"; }));
}

TEST_CASE_METHOD(Story, "an owner that keeps changing and cannot move is not read without end") {
  CreateWidget("cart", {{keys.pin, "b"}});
  Begin({"a", "b"}, 0);
  int reads = 0;
  const Handle far = network.Intercept([&](Call& call, Fate& fate) {
    if (!call.About("/widgets/cart")) return;
    fate.request_delay = Milliseconds(150);
    if (call.is_write()) fate.answer = StatusResponse(400);
    if (!call.is_write()) ++reads;
  });
  int ticks = 0;
  const Handle writer =
      world.Every(Milliseconds(100), [&] { Label("cart", "tick", absl::StrCat(++ticks)); });
  shard("b").Stop();
  world.RunFor(Minutes(1));
  CHECK(reads < 20);
}

TEST_CASE_METHOD(Story, "children leave a dead shard when every request takes seconds") {
  const ObjectPtr owner = CreateWidget("cart", {{keys.pin, "a"}});
  Begin({"a", "b"}, 0);
  const Handle far = network.Intercept([](Call& call, Fate& fate) {
    if (call.About("/namespaces/shop/") || call.About("/leases/b")) fate.reply_delay = Seconds(3);
  });
  shard("b").Stop();
  control.store().Create(ConfigMapResource(), ChildOf(*owner, "left", {{keys.shard, "b"}})).value();
  CHECK(Within(Minutes(1), [&] { return ShardOf("left") == "a"; }));
}

TEST_CASE_METHOD(Story, "namespaces that cannot be listed are reported, whatever the error") {
  const int code = GENERATE(0, 403, 429, 503);
  CAPTURE(code);
  Handle fault = network.Intercept([&](const Call& call, Fate& fate) {
    if (call.path() != "/api/v1/namespaces") return;
    if (code == 0) fate.request_delay = absl::InfiniteDuration();
    if (code != 0) fate.answer = StatusResponse(code);
  });
  control.store().Patch(NamespaceResource(), "", "shop", LabelPatch("team", "web")).value();
  CreateRing(R"({"namespaceSelector": {"matchLabels": {"team": "web"}}})");
  CreateWidgets(1);
  StartShards({"a"});
  StartSharder();
  world.RunFor(Minutes(1));
  CHECK_THAT(Condition("Ready"), Contains("False/") && Contains("spec.namespaceSelector"));

  fault.reset();
  Settle();
}

TEST_CASE_METHOD(StallStory, "an object that exists although its patch gets a 404 is reported") {
  Begin({"a"}, 0);
  int writes = 0;
  Handle fault = OnWidgetWrite([&](const Call&, Fate& fate) {
    ++writes;
    fate.answer = StatusResponse(404, R"(namespaces "shop" not found)");
  });
  CreateWidgets(1);
  world.RunFor(Minutes(1));
  ExpectStall("PatchRejected", "not found");
  CHECK(writes < 10);

  fault.reset();
  ExpectRecovery();
}

TEST_CASE_METHOD(Story,
                 "a main resource that cannot be discovered holds up only its own children") {
  Handle fault = network.Intercept([](const Call& call, Fate& fate) {
    if (call.About("/apis/broken.example")) fate.answer = StatusResponse(503);
  });
  CreateRing(R"({"resources": [{"group": "broken.example", "resource": "things"},
      {"group": "example.com", "resource": "widgets",
       "controlledResources": [{"group": "", "resource": "configmaps"}]}]})");
  control.store()
      .Create(ConfigMapResource(), R"({"metadata": {"name": "of-thing", "ownerReferences": [
          {"apiVersion": "broken.example/v1", "kind": "Thing", "name": "t", "uid": "1",
           "controller": true}]}})",
              {}, "shop")
      .value();
  control.store().Create(ConfigMapResource(), ChildOf(*CreateWidget("cart"), "of-cart")).value();
  StartShards({"a"});
  StartSharder();
  world.RunFor(Seconds(30));
  CHECK(ShardOf("of-cart") == "a");
  CHECK(ShardOf("of-thing").empty());

  fault.reset();
  CHECK(Within(Seconds(30), [&] { return ShardOf("of-thing") == "a"; }));
}

TEST_CASE_METHOD(Story, "a stall is reported behind a webhook that holds up every write") {
  Begin({"a"}, 0);
  const Handle webhook = network.Intercept([](const Call& call, Fate& fate) {
    if (call.is_write()) fate.server_delay = Seconds(30);
  });
  EditRing(R"({"resources": [{"group": "example.com", "resource": "gadgets"}]})");
  world.RunFor(Minutes(2));
  CHECK_THAT(Condition("Ready"), Contains("False/") && Contains("gadgets"));
  CHECK_THAT(EventsAbout("ResourceNotServed"), Contains("gadgets"));
}

}  // namespace
}  // namespace sharder::sim
