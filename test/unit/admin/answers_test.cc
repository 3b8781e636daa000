#include "absl/strings/str_join.h"
#include "sharder/admin/census.h"
#include "sharder/admin/event_feed.h"
#include "sharder/protocol/ring.h"
#include "test/catch.h"
#include "test/unit/admin/admin_rig.h"

namespace sharder {
namespace {

using Catch::Contains;

std::string Reasons(const api::Ring& ring) { return absl::StrJoin(ring.unsettled_reasons(), "; "); }

TEST_CASE_METHOD(AdminRig, "each object is counted once, and a child shares its owner's fate") {
  eu.LimitPages(2);
  Child(Owner("a", "a"), "a");
  Child(Owner("b", "a", {{keys.drain, "true"}}), "a");
  Child(Owner("b", "a", {{keys.pin, "a"}}), "a");
  Owner("a", "");
  Owner("b", "ghost");

  const api::Ring status = RingStatus();
  CHECK(status.objects().ShortDebugString() ==
        "total: 8 in_place: 4 unassigned: 1 without_live_shard: 1 moving: 2 draining: 1");
  REQUIRE(status.shards_size() == 3);
  CHECK(status.shards(0).objects().ShortDebugString() ==
        "main: 3 controlled: 3 draining: 1 pinned: 2 target: 5");
  CHECK(status.shards(1).objects().ShortDebugString() == "target: 3");
  CHECK(status.shards(2).state() == "unknown");
  CHECK_FALSE(status.settled());
}

TEST_CASE_METHOD(AdminRig, "made-up shard names do not make the answer grow without bound") {
  for (int i = 0; i < 150; ++i) Owner("a", absl::StrCat("ghost-", i));
  const api::Ring status = RingStatus();
  CHECK(status.objects().without_live_shard() == 150);
  CHECK(status.shards_size() <= 4 + static_cast<int>(Census::kMaxUnknownShards));
}

TEST_CASE_METHOD(AdminRig, "a ring is not settled while the leader has not seen a change") {
  REQUIRE(RingStatus().settled());
  const auto patch = [&](const ApiResource& resource, const char* name, const Json& json) {
    REQUIRE(
        control.store().Patch(resource, resource.namespaced ? "ns" : "", name, json.text()).ok());
  };
  const auto annotate = [&](absl::string_view key, const char* value) {
    const Json annotations = Json::Object({{std::string(key), value}});
    patch(LeaseResource(), "a",
          Json::Object({{"metadata", Json::Object({{"annotations", annotations}})}}));
  };
  SECTION("an edit") { patch(RingResource(), "web", Json::Raw(R"({"spec": {"paused": true}})")); }
  SECTION("a new Lease") { CreateLease("c"); }
  SECTION("a deleted Lease") { REQUIRE(control.store().Delete(LeaseResource(), "ns", "a").ok()); }
  SECTION("a release") {
    patch(LeaseResource(), "a", Json::Raw(R"({"spec": {"holderIdentity": ""}})"));
  }
  SECTION("a return") { shards[0].state = ShardState::kDead; }
  SECTION("a cordon") { annotate(kCordonAnnotation, "true"); }
  SECTION("a weight") { annotate(kWeightAnnotation, "2"); }
  const api::Ring status = RingStatus();
  CHECK_FALSE(status.current());
  CHECK_THAT(Reasons(status), Contains("has not yet seen"));
}

TEST_CASE_METHOD(AdminRig, "a Lease that can be no shard does not keep a ring from settling") {
  CreateLease(std::string(64, 'x'));
  CHECK(RingStatus().settled());
}

TEST_CASE_METHOD(AdminRig, "a ring is not settled while something is in doubt") {
  std::string reason;
  SECTION("a shard has gone quiet") {
    shards[0].state = ShardState::kExpired;
    reason = "a has stopped renewing";
  }
  SECTION("the control cluster is down") {
    control.Stop();
    reason = "cannot read the control cluster";
  }
  SECTION("a resource may not be listed") {
    eu.Deny("list", "secrets");
    reason = "could not be counted";
  }
  SECTION("a cluster's resources are not discovered yet") {
    discovered = false;
    reason = "could not be counted";
  }
  CHECK_THAT(Reasons(RingStatus()), Contains(reason));
}

TEST_CASE_METHOD(AdminRig, "hung clusters do not keep the others from being counted") {
  std::vector<Handle> partitions;
  partitions.reserve(64);
  for (int i = 0; i < 64; ++i) {
    partitions.push_back(network.Partition("", AddCluster(absl::StrCat("hung-", i)).url()));
  }
  AddCluster("last");
  Owner("a", "a", {}, "last");

  const absl::Duration timeout = GENERATE(absl::Minutes(1), absl::Seconds(3));
  const api::Ring status = Ask(GetStatus, {}, timeout).value().rings(0);
  CHECK(status.objects().total() == 1);
  CHECK(status.gaps_size() == 64);
  CHECK(world.now() < std::min(timeout, kClusterTimeout) + absl::Seconds(3));
  CHECK(network.CountOpen() == 0);
}

TEST_CASE_METHOD(AdminRig, "the lists of a call end with it") {
  const Handle partition = network.Partition("", eu.url());
  Pending call = GetStatus(backend, {}, Instant::Future(), [](auto) { FAIL("it replied"); });
  world.RunFor(absl::Seconds(1));
  REQUIRE(network.CountOpen() == 1);
  call->reset();
  CHECK(network.CountOpen() == 0);
  world.RunFor(absl::Minutes(1));
}

TEST_CASE_METHOD(AdminRig, "an object that is unassigned only for a moment is no problem") {
  const std::string brief = Owner("a", "")->meta().name;
  const std::string lasting = Owner("b", "")->meta().name;
  world.Post(absl::Milliseconds(500), [&] {
    const Json patch =
        Json::Object({{"metadata", Json::Object({{"labels", Json::Object({{keys.shard, "a"}})}})}});
    REQUIRE(eu.store().Patch(sim::ConfigMapResource(), "ns", brief, patch.text()).ok());
  });
  const api::ListProblemsResponse found = Ask(ListProblems).value();
  REQUIRE(found.problems_size() == 1);
  CHECK(found.problems(0).object() == "ns/" + lasting);
}

TEST_CASE_METHOD(AdminRig, "a child is explained by where its owner is") {
  const sim::ObjectPtr owner = Owner("a", "b");
  Child(owner, "b");
  api::ExplainRequest request;
  request.set_resource("secrets");
  request.set_namespace_("ns");
  request.set_name(owner->meta().name);
  const api::ExplainResponse child = Ask(Explain, request).value();
  CHECK(child.object() == "ns/" + owner->meta().name);
  CHECK(child.hash_shard() == "a");
  CHECK(child.desired_shard() == "b");

  request.set_name("gone");
  CHECK(Ask(Explain, request).status().message() ==
        R"(there is no object secrets "ns/gone" in cluster "eu")");
}

TEST_CASE_METHOD(AdminRig, "a plan heeds the pause, the grace period and the budget") {
  spec.paused = true;
  spec.failover_grace_period = absl::Seconds(30);
  spec.max_concurrent_drains = 7;
  Child(Owner("b", "a"), "a");
  Child(Owner("b", "b"), "b");
  api::PlanRequest request;
  const auto summary = [&] { return Ask(Plan, request).value().ShortDebugString(); };

  CHECK_THAT(summary(),
             Contains("2 objects more would move once the ring is resumed") && !Contains("moved"));
  request.add_cordon("a");
  CHECK_THAT(summary(), Contains(R"(from: "a" to: "b" objects: 2 method: "drain")") &&
                            Contains("maxConcurrentDrains, which is 7"));
  request.add_remove("b");
  CHECK_THAT(summary(), Contains(R"(from: "b" to: "a" objects: 2 method: "failover")") &&
                            Contains("of 30s") && Contains("a would keep its objects"));
  request.add_add()->set_name("b");
  CHECK(absl::IsInvalidArgument(Ask(Plan, request).status()));
}

TEST_CASE_METHOD(AdminRig, "a reader that falls behind gets the newest events and a count") {
  EventFeed feed;
  std::vector<api::StreamEventsResponse> sent;
  absl::Status end;
  const auto reader = EventReader::Open(backend, feed, {},
                                        {.send = [&](const auto& batch) { sent.push_back(batch); },
                                         .on_end = [&](const auto& status) { end = status; }});
  world.RunFor(absl::Seconds(1));
  for (size_t i = 0; i < EventReader::kBacklog + 5; ++i) feed.Publish({.name = absl::StrCat(i)});
  world.RunFor(absl::Seconds(1));
  REQUIRE(sent.size() == 1);

  (*reader)->Resume();
  world.RunFor(absl::Seconds(1));
  REQUIRE(sent.size() == 2);
  CHECK(sent[1].lost() == 5);
  CHECK(sent[1].events(0).object() == "5");

  leader = "other";
  world.RunFor(absl::Seconds(3));
  CHECK(LeaderNamedBy(end) == "other");
}

}  // namespace
}  // namespace sharder
