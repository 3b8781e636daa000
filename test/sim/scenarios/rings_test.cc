// Rings as they come, change and go, and what their status says.
#include "absl/strings/str_replace.h"
#include "sharder/protocol/ring.h"
#include "test/sim/scenarios/story.h"

namespace sharder::sim {
namespace {

constexpr const char* kWidgetsAndZones = R"({"resources": [
  {"group": "example.com", "resource": "widgets"}, {"group": "example.com", "resource": "zones"}]})";
constexpr const char* kZonesOnly =
    R"({"resources": [{"group": "example.com", "resource": "zones"}]})";

bool WatchesZones(const Call& call) { return call.is_watch() && call.About("/zones"); }

TEST_CASE_METHOD(Story, "a ring's watches start and stop within a second, and disturb no other") {
  Begin({"a"}, 3);
  const int watches = control.CountRequests("watch", "widgets.example.com");
  shard("z", "geo").Start();

  CreateRing(kZonesOnly, "geo");
  CHECK(Within(Seconds(1), [&] { return network.CountOpen(WatchesZones) > 0; }));
  world.RunFor(Seconds(1));
  control.store().Delete(RingResource(), "", "geo").value();
  CHECK(Within(Seconds(1), [&] { return network.CountOpen(WatchesZones) == 0; }));
  CHECK(control.CountRequests("watch", "widgets.example.com") == watches);

  EditRing(kZonesOnly);
  CHECK(Within(Seconds(1), [&] {
    return network.CountOpen(WatchesWidgets) == 0 && network.CountOpen(WatchesZones) > 0;
  }));
}

TEST_CASE_METHOD(Story,
                 "a resource that is not served is reported, and picked up when it appears") {
  control.store().Uninstall(ZoneResource());
  Begin({"a"}, 3, kWidgetsAndZones);
  world.RunFor(Seconds(5));
  CHECK(CountOn("a") == 3);
  CHECK_THAT(Condition("Ready"), Contains("False/") && Contains("zones.example.com"));
  CHECK_THAT(EventsAbout("ResourceNotServed"), Contains("zones.example.com"));

  control.store().Install(ZoneResource());
  CreateObject(control, ZoneResource(), "", "north");
  Settle(Minutes(1));
  world.RunFor(Seconds(5));
  CHECK_THAT(Condition("Ready"), Contains("True/"));
}

TEST_CASE_METHOD(Story, "a missing verb is named, and granting it is enough") {
  const std::string verb = GENERATE("list", "watch", "patch");
  CAPTURE(verb);
  control.Deny(verb, "widgets.example.com");
  CreateRing();
  CreateWidgets(3);
  StartShards({"a"});
  StartSharder();
  world.RunFor(Seconds(10));
  CHECK_THAT(Condition("Ready"), Contains("False/") && Contains(verb) && Contains("widgets"));

  control.Allow(verb, "widgets.example.com");
  Settle();
  world.RunFor(Minutes(1));
  CHECK_THAT(Condition("Ready"), Contains("True/"));
}

TEST_CASE_METHOD(Story, "a bad ring is reported on itself and harms no other") {
  Begin({"a"}, 0);
  CreateRing(R"({"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "Near"}]}})",
             "bad");
  CreateWidget("cart");
  world.RunFor(Seconds(5));

  CHECK_THAT(Condition("Ready", "bad"), Contains("False/") && Contains("namespaceSelector"));
  CHECK_THAT(EventsAbout("InvalidRing"), Contains("Near"));
  CHECK(ShardOf("cart") == "a");
}

TEST_CASE_METHOD(Story,
                 "a CRD that is replaced and restored is noticed, with no sign on the watch") {
  Begin({"a"}, 0, R"({"objectSelector": {"matchLabels": {"sharded": "yes"}}})");
  CreateWidget("excluded");
  world.RunFor(Seconds(5));

  int status_writes = 0;
  const auto prune = [](std::string& body) {
    absl::StrReplaceAll({{R"("objectSelector")", R"("hidden")"},
                         {R"("f:metadata")", R"("f:spec":{"f:objectSelector":{}},"f:metadata")"}},
                        &body);
  };
  Handle other_crd = network.Intercept([&](Call& call, Fate& fate) {
    if (!call.About("/controllerrings") || call.is_watch()) return;
    if (call.is_write()) {
      ++status_writes;
      fate.answer = StatusResponse(422);
      return;
    }
    fate.on_data = prune;
    fate.on_reply = [&](absl::StatusOr<HttpResponse>& reply) { prune(reply->body); };
  });
  shard("b").Start();
  world.RunFor(Minutes(5));
  CHECK_THAT(EventsAbout("InvalidRing"), Contains("spec.objectSelector"));
  CHECK(status_writes == 1);

  replica().Crash();
  StartSharder();
  world.RunFor(Seconds(5));
  CreateWidget("selected", {{"sharded", "yes"}});
  world.RunFor(Minutes(1));
  CHECK(ShardOf("selected") == "");

  other_crd.reset();
  CHECK(Within(Seconds(30), [&] { return !ShardOf("selected").empty(); }));
  CHECK(ShardOf("excluded") == "");
}

TEST_CASE_METHOD(Story, "a Lease that cannot be a shard is reported and left out") {
  const std::string name(70, 'x');
  const Json metadata =
      Json::Object({{"name", name}, {"labels", Json::Object({{std::string(kRingLabel), kRing}})}});
  const Json lease =
      Json::Object({{"metadata", metadata}, {"spec", Json::Object({{"holderIdentity", name}})}});
  control.store().Create(LeaseResource(), lease.text(), {}, kShardNamespace).value();
  Begin({"a"}, 10);

  CHECK(CountOn("a") == 10);
  CHECK(EventsAbout("InvalidLease") != "");
}

TEST_CASE_METHOD(Story, "Leases outside leaseNamespaces get no objects") {
  CreateRing(R"({"leaseNamespaces": ["elsewhere"]})");
  CreateWidgets(3);
  StartShards({"a"});
  StartSharder();
  world.RunFor(Minutes(1));
  CHECK(CountOn("a") == 0);

  EditRing(R"({"leaseNamespaces": ["elsewhere", "shards"]})");
  Settle(Seconds(2));
}

TEST_CASE_METHOD(Story, "a leftover webhook is reported until it is deleted") {
  CreateObject(control, WebhookResource(), "", "controllerring-web");
  Begin({"a"}, 0);
  world.RunFor(Seconds(5));
  CHECK_THAT(Condition("WebhookRemoved"), Contains("False/") && Contains("kubectl delete"));

  control.store().Delete(WebhookResource(), "", "controllerring-web").value();
  CHECK(Within(Seconds(5), [&] { return Condition("WebhookRemoved").empty(); }));
}

TEST_CASE_METHOD(Story, "a Lease goes through its five states and is deleted") {
  Begin({"a", "b"}, 10);
  const auto at = [&](int second, absl::Duration crash) {
    world.RunFor(crash + Seconds(second) - world.now());
    return StateOf("b");
  };
  shard("b").Crash();
  const absl::Duration crash = world.now();

  CHECK(at(12, crash) == "ready");
  CHECK(at(16, crash) == "expired");
  CHECK(at(27, crash) == "expired");
  CHECK(CountOn("b") > 0);
  CHECK(at(31, crash) == "dead");
  CHECK(HolderOf("b") == "shardlease-controller");
  CHECK(CountOn("b") == 0);
  CHECK(at(62, crash) == "dead");
  CHECK(HolderOf("b") == "");
  CHECK(at(130, crash) == "none");
  CHECK(Unsettled() == "");
}

TEST_CASE_METHOD(Story, "Leases of a ring that does not exist are left alone") {
  Begin({"a"}, 0);
  shard("stray", "nowhere").Start();
  world.RunFor(Seconds(1));
  shard("stray").Crash();
  const ObjectPtr lease = LeaseOf("stray");
  world.RunFor(Minutes(10));
  CHECK(LeaseOf("stray") == lease);
}

TEST_CASE_METHOD(Story, "a ring whose ClusterRole comes late ends up with one watch for all") {
  control.Deny("watch", "widgets.example.com");
  CreateRing(R"({"namespaceSelector": {"matchExpressions": [
      {"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["shop", "blog"]}]}})");
  StartShards({"a"});
  StartSharder();
  const auto watches = [this] {
    return replica().daemon().MakeReport().rings.front().clusters.front().watches.size();
  };
  world.RunFor(Seconds(5));
  CHECK(watches() == 3);
  control.Allow("watch", "widgets.example.com");
  world.RunFor(Seconds(15));
  CHECK(watches() == 2);
}

TEST_CASE_METHOD(Story, "a ring whose Leases have never been read says so") {
  const Handle broken = network.Intercept([](const Call& call, Fate& fate) {
    if (call.is_list() && call.About("/leases")) fate.answer = StatusResponse(500);
  });
  CreateRing();
  StartSharder();
  world.RunFor(Seconds(15));
  CHECK_THAT(Condition("Ready"), Contains("False/") && Contains("the shards' Leases"));
  CHECK_THAT(Condition("ObjectsAssigned"), Contains("False/ClusterUnreachable"));
}

TEST_CASE_METHOD(Story, "the many Leases of a ring that is gone get a few Events") {
  for (int i = 0; i < 30; ++i) shard(absl::StrCat("s", i), "gone").Start();
  world.RunFor(Seconds(1));
  StartSharder();
  world.RunFor(Seconds(15));
  CHECK(control.Events("UnknownRing").size() == 3);
}

TEST_CASE_METHOD(Story, "a question about permissions that fails is asked again") {
  Handle busy = network.Intercept([](const Call& call, Fate& fate) {
    if (call.About("/selfsubjectaccessreviews")) fate.answer = StatusResponse(500);
  });
  control.Deny("list", "widgets.example.com");
  CreateRing();
  StartSharder();
  world.RunFor(Seconds(5));
  busy.reset();
  world.RunFor(Seconds(15));
  CHECK_THAT(Condition("Ready"), Contains("cannot list widgets.example.com: forbidden"));
}

}  // namespace
}  // namespace sharder::sim
