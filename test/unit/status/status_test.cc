// How a ring is summed up, in its status and in gauges, and when the status is written.
#include "absl/strings/match.h"
#include "sharder/status/gauges.h"
#include "sharder/status/ring_status.h"
#include "test/catch.h"
#include "test/sim/api_server.h"
#include "test/sim/process.h"

namespace sharder {
namespace {

// "Ready=True ShardsAvailable=False".
std::string ConditionsOf(const RingFacts& facts) {
  std::string text;
  for (const Condition& condition : Summarize(facts).conditions) {
    absl::StrAppend(&text, text.empty() ? "" : " ", condition.type,
                    condition.status ? "=True" : "=False");
  }
  return text;
}

Problem Unreachable(const std::string& cluster) {
  return {ProblemKind::kClusterUnreachable, std::string(2000, 'x'), cluster};
}

TEST_CASE("only a problem that stops the sharder makes a ring not Ready") {
  const RingView no_shards({.name = "web"}, {});
  CHECK(
      ConditionsOf({.view = &no_shards, .problems = {{ProblemKind::kNoShardAvailable, "none"}}}) ==
      "Ready=True ShardsAvailable=False ObjectsAssigned=False");
  CHECK(ConditionsOf({.problems = {{ProblemKind::kLeftoverWebhook, "delete it"}}}) ==
        "Ready=True WebhookRemoved=False");
  CHECK(ConditionsOf({.problems = {{ProblemKind::kInvalidRing, "fix it"}}}) == "Ready=False");
}

TEST_CASE("a stall has a condition of its own, in which no cause hides another") {
  const RingView view({.name = "web"}, {{"a"}});
  RingFacts facts{.view = &view, .problems = {{ProblemKind::kPatchRejected, "a drain fails"}}};
  CHECK(ConditionsOf(facts) == "Ready=True ShardsAvailable=True ObjectsAssigned=True");

  facts.problems.resize(20, {.kind = ProblemKind::kBacklog, .message = "many", .stalled = 3});
  facts.problems.push_back({.kind = ProblemKind::kThrottled, .message = "a 429", .stalled = 1});
  CHECK(ConditionsOf(facts) == "Ready=True ShardsAvailable=True ObjectsAssigned=False");
  const Condition assigned = Summarize(facts).conditions.back();
  CHECK(assigned.reason == "Backlog");
  CHECK_THAT(assigned.message, Catch::Contains("a 429") && Catch::Contains("and 15 more"));
}

TEST_CASE("a policy that is wanted is pending, unavailable or applied") {
  const RingView view({.name = "web", .admission_policy = true}, {{"a"}});
  const auto reason = [](const RingFacts& facts) {
    return Summarize(facts).conditions.back().reason;
  };
  CHECK(reason({.view = &view}) == "PolicyPending");
  CHECK(reason({.view = &view, .problems = {{ProblemKind::kPolicyUnavailable, "not served"}}}) ==
        "PolicyUnavailable");
  CHECK(reason({.view = &view, .policy_active = true}) == "PolicyApplied");
}

TEST_CASE("a status stays small however many clusters fail, and reads back as it was written") {
  RingFacts facts{.generation = 3, .selected_clusters = 1000, .unassessed_clusters = {"new"}};
  for (int i = 0; i < 900; ++i) facts.problems.push_back(Unreachable(absl::StrCat("c", i)));
  const RingStatus status = Summarize(facts);
  CHECK(status.ready_clusters == 99);
  CHECK(absl::StrContains(status.conditions[0].message, "and 895 more"));

  const std::string patch = StatusPatch(status);
  CHECK(patch.size() < 8000);
  CHECK(RingStatus::Parse(JsonDocument::Parse(patch)->root().elements().back()["value"]) == status);
}

TEST_CASE("gauges sum a ring's clusters up, and count each failing one once") {
  const RingReport ring{
      .name = "web",
      .clusters = {{.cluster = "eu", .drains_stuck = 2}, {.cluster = "us", .drains_stuck = 3}},
      .problems = {Unreachable("eu"), Unreachable("eu"), {ProblemKind::kDrainStuck, "", "us"}}};
  std::map<std::string, double> gauges;
  for (const prometheus::MetricFamily& family : ReportGauges({.rings = {ring}})) {
    gauges[family.name] = family.metric.at(0).gauge.value;
  }
  CHECK(gauges.at("controller_sharding_drains_stuck") == 5);
  CHECK(gauges.at("controller_sharding_controllerring_failing_clusters") == 1);
  CHECK(TotalWork(ring, "us").drains_stuck == 3);
}

struct WrittenStatus {
  WrittenStatus() {
    REQUIRE(server.store().Create(RingResource(), R"({"metadata": {"name": "web"}})").ok());
    Want({.generation = 1});
  }
  void Want(const RingFacts& facts) {
    writer.SetWanted(Summarize(facts));
    world.RunFor(absl::Seconds(1));
  }
  int Writes() const {
    return server.CountRequests("patch", RingResource().name().ToString() + "/status");
  }
  std::string ReadySince() {
    const sim::ObjectPtr ring = server.store().Get(RingResource(), "", "web");
    return RingStatus::Parse(ring->whole()["status"]).conditions.at(0).last_transition_time;
  }

  sim::World world;
  sim::Network network{world};
  sim::ApiServer server{network, "cluster"};
  sim::Process process{network, "sharder"};
  std::shared_ptr<ApiClient> client = ApiClient::Create(process, {.endpoint = {server.url()}});
  StatusWriter writer{*client, "web"};
};

TEST_CASE_METHOD(WrittenStatus, "a status is written when it changes, and keeps its times") {
  const std::string since = ReadySince();
  Want({.generation = 1});
  CHECK(Writes() == 1);
  Want({.generation = 2});
  CHECK(Writes() == 2);
  CHECK(ReadySince() == since);
  Want({.generation = 2, .problems = {Unreachable("eu")}});
  CHECK(ReadySince() != since);
}

TEST_CASE_METHOD(WrittenStatus, "a status that someone keeps overwriting is not raced for") {
  for (int second = 0; second < 25; ++second) {
    writer.SetObserved({});
    world.RunFor(absl::Seconds(1));
  }
  CHECK(Writes() == 1 + 3);
}

}  // namespace
}  // namespace sharder
