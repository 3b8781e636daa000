// One sharder for several clusters.
#include <algorithm>

#include "test/sim/scenarios/story.h"

namespace sharder::sim {
namespace {

TEST_CASE_METHOD(Story,
                 "a large cluster spreads over all shards, and one that joins moves nothing") {
  ApiServer& eu = AddCluster("eu");
  CreateWidgets(90, "shop", &eu);
  Begin({"a", "b", "c"}, 0);
  for (const char* name : {"a", "b", "c"}) CHECK(CountOn(name, &eu) > 15);
  const int64_t version = eu.store().version();

  ApiServer& us = AddCluster("us");
  CreateWidgets(90, "shop", &us);
  Settle(Seconds(2));
  CHECK(eu.store().version() == version);
  CHECK(Placements(&us) != Placements(&eu));
}

TEST_CASE_METHOD(Story, "a cluster that fails from the start delays no other") {
  ApiServer& eu = AddCluster("eu");
  ApiServer& us = AddCluster("us");
  for (ApiServer* cluster : {&eu, &us}) CreateWidgets(10, "shop", cluster);
  const int code = GENERATE(0, 403, 429, 500);
  CAPTURE(code);
  Handle fault = network.Intercept([&](const Call& call, Fate& fate) {
    if (call.url != eu.url()) return;
    if (code == 0) {
      fate.request_delay = absl::InfiniteDuration();
    } else {
      fate.answer = StatusResponse(code);
    }
  });
  CreateRing();
  StartShards({"a"});
  StartSharder();

  CHECK(Within(Milliseconds(500), [&] { return CountOn("a", &us) == 10; }));
  CHECK(replica().daemon().ready());
  world.RunFor(Minutes(1));
  CHECK_THAT(Condition("Ready"), Contains("False/") && Contains("eu"));

  fault.reset();
  Settle();
}

TEST_CASE_METHOD(Story, "the watches of a fleet that is cut off do not all reconnect at once") {
  for (int i = 0; i < 100; ++i) AddCluster(absl::StrCat("c", i));
  Begin({"a"}, 0);
  world.RunFor(Seconds(10));
  int reconnects = 0;
  const Handle count = network.Intercept(
      [&](const Call& call, Fate&) { reconnects += WatchesWidgets(call) ? 1 : 0; });
  network.Break();
  world.RunFor(Milliseconds(50));
  // Any one kind of watch that did not wait would make a hundred.
  CHECK(reconnects < 100);
  world.RunFor(Milliseconds(500));
  CHECK(reconnects == 400);
}

TEST_CASE_METHOD(Story, "a removed cluster's watches close, and its objects keep their labels") {
  ApiServer& eu = AddCluster("eu");
  CreateWidgets(5, "shop", &eu);
  Begin({"a"}, 0);

  control.store().Delete(SecretResource(), kFleetNamespace, "eu").value();
  world.RunFor(Seconds(1));
  CHECK(network.CountOpen([&](const Call& call) { return call.url == eu.url(); }) == 0);
  CHECK(CountOn("a", &eu) == 5);
}

TEST_CASE_METHOD(Story,
                 "a clusterSelector picks clusters by label, and the control cluster by name") {
  ApiServer& eu = AddCluster("eu", {{"region", "eu"}});
  ApiServer& us = AddCluster("us", {{"region", "us"}});
  for (ApiServer* cluster : {&eu, &us}) CreateWidgets(3, "shop", cluster);
  Begin({"a"}, 3, R"({"clusterSelector": {"matchLabels": {"region": "eu"}}})");
  CHECK(CountOn("a", &eu) == 3);
  CHECK(CountOn("a", &us) == 0);
  CHECK(CountOn("a") == 0);

  EditRing(R"({"clusterSelector": {"includeControlCluster": true}})");
  Settle(Seconds(2));
  CHECK(CountOn("a") == 3);
}

TEST_CASE_METHOD(Story,
                 "a cluster's Secret changes hands only after its objects have been let go") {
  ApiServer& eu = AddCluster("eu");
  CreateWidgets(10, "shop", &eu);
  Begin({"a", "b"}, 0, R"({"partitionBy": "Cluster"})");
  const auto secret = [&] { return control.store().Get(SecretResource(), kFleetNamespace, "eu"); };
  const std::string old_shard(secret()->label(keys.shard));
  REQUIRE(CountOn(old_shard, &eu) == 10);

  shard(old_shard).behaviour().acknowledges = false;
  Annotate(old_shard, kCordonAnnotation, "true");
  world.RunFor(Minutes(1));
  CHECK(secret()->label(keys.drain).empty());

  shard(old_shard).behaviour().acknowledges = true;
  Settle(Minutes(1));
  CHECK(secret()->label(keys.shard) != old_shard);
}

TEST_CASE_METHOD(Story, "an orphaned Lease stays while a cluster's Secret is on its shard") {
  AddCluster("eu");
  Begin({"a", "b"}, 0, R"({"partitionBy": "Cluster"})");
  const std::string old_shard(
      control.store().Get(SecretResource(), kFleetNamespace, "eu")->label(keys.shard));
  Handle refuse = network.Intercept([](const Call& call, Fate& fate) {
    if (call.is_write() && call.About("/secrets/")) fate.answer = StatusResponse(400);
  });
  shard(old_shard).Stop();
  CHECK_FALSE(Within(Minutes(5), [&] { return LeaseOf(old_shard) == nullptr; }));

  refuse.reset();
  CHECK(Within(Minutes(5), [&] { return LeaseOf(old_shard) == nullptr; }));
}

TEST_CASE_METHOD(Story,
                 "a Secret or a ring edit that the watch misses counts within a syncPeriod") {
  options.sync_period = Minutes(1);
  AddCluster("eu");
  const Handle deaf = network.Intercept([](const Call& call, Fate& fate) {
    if (!call.About("/secrets") && !call.About("/controllerrings")) return;
    fate.on_data = [](std::string& data) { data.clear(); };
  });
  Begin({"a"}, 3);

  ApiServer& us = AddCluster("us");
  CreateWidgets(3, "shop", &us);
  EditRing(R"({"clusterSelector": {"includeControlCluster": true}})");
  CHECK(Within(Minutes(1), [&] { return CountOn("a", &us) == 3 && CountOn("a") == 3; }));
}

TEST_CASE_METHOD(Story, "a large fleet is not connected to all at once") {
  constexpr int kClusters = 60;
  for (int i = 0; i < kClusters; ++i) CreateWidgets(1, "shop", &AddCluster(absl::StrCat("c", i)));
  Begin({"a"}, 0);
  std::map<std::string, absl::Duration> first_request;
  const Handle record = network.Intercept([&](const Call& call, Fate& /*fate*/) {
    if (WatchesWidgets(call)) first_request.try_emplace(call.url, world.now());
  });
  StartShards({"b"});
  Settle();

  REQUIRE(first_request.size() == kClusters);
  const auto [first, last] =
      std::minmax_element(first_request.begin(), first_request.end(),
                          [](const auto& a, const auto& b) { return a.second < b.second; });
  CHECK(last->second - first->second > Milliseconds(200));
}

TEST_CASE_METHOD(Story, "a cluster's periodic sweep costs no list of the clusters' Secrets") {
  options.sync_period = Minutes(1);
  for (int i = 0; i < 8; ++i) CreateWidgets(2, "shop", &AddCluster(absl::StrCat("c", i)));
  Begin({"a", "b"}, 0, R"({"partitionBy": "Cluster"})");
  world.RunFor(Minutes(2));
  const int before = control.CountRequests("list", "secrets");
  world.RunFor(Minutes(10));
  // The sweep, the backstop and one for each kind of Secret, each a little more often than its
  // period.
  CHECK(control.CountRequests("list", "secrets") - before < 4 * 14);
}

}  // namespace
}  // namespace sharder::sim
