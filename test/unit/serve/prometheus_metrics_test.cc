#include "sharder/serve/prometheus_metrics.h"

#include <fstream>
#include <sstream>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "test/catch.h"

namespace sharder {
namespace {

auto HasSeries(const std::string& line) {
  return Catch::Contains("\ncontroller_sharding_" + line + "\n");
}

Report BusyReport() {
  RingReport ring{.name = "web", .uid = "r1", .generation = 3, .observed_generation = 2};
  RingSpec spec;
  spec.name = "web";
  ring.view = std::make_shared<RingView>(
      spec,
      std::vector<Shard>{{.name = "a", .lease_namespace = "shop", .lease_uid = "l1"},
                         {.name = "b", .state = ShardState::kDead, .lease_namespace = "shop"}});
  ring.clusters = {
      {.cluster = "eu", .watches = {{.age = absl::Seconds(7)}}, .queues = {.fresh = 2}},
      {.cluster = "us", .watches = {{.age = absl::Seconds(4)}}, .queues = {.fresh = 3}}};
  ring.clusters[1].drains_stuck = 1;
  ring.problems = {{.kind = ProblemKind::kMissingPermission, .cluster = "eu"},
                   {.kind = ProblemKind::kResourceNotServed, .cluster = "eu"},
                   {.kind = ProblemKind::kDrainStuck, .cluster = "us"},
                   {.kind = ProblemKind::kBacklog, .cluster = "eu", .stalled = 4},
                   {.kind = ProblemKind::kBacklog, .cluster = "us", .stalled = 5}};
  return {.leading = true, .rings = {ring}};
}

void CountEverything(Metrics& metrics, const std::string& ring) {
  metrics.CountWrite(WriteKind::kAssignment, ring, "", "secrets");
  metrics.CountWrite(WriteKind::kAssignment, ring, "", "secrets");
  metrics.CountWrite(WriteKind::kMovement, ring, "apps", "deployments");
  metrics.CountWrite(WriteKind::kDrain, ring, "batch", "jobs");
  metrics.ObserveAssignment(ring, absl::Milliseconds(20));
  metrics.CountRingCalculation(ring);
  metrics.CountFence(ring);
  metrics.CountWatchRestart("expired");
  metrics.CountRequest("patch", 409);
  metrics.CountRequest("watch", 0);
}

TEST_CASE("What the loop counts is exported, until its ring is deleted") {
  PrometheusMetrics metrics("1.2.3");
  CountEverything(metrics, "web");
  CountEverything(metrics, "gone");
  metrics.ForgetRing("gone");

  const std::string text = metrics.Scrape({});

  for (const char* series : {
           R"(assignments_total{controllerring="web",group="",resource="secrets"} 2)",
           R"(movements_total{controllerring="web",group="apps",resource="deployments"} 1)",
           R"(drains_total{controllerring="web",group="batch",resource="jobs"} 1)",
           R"(assignment_duration_seconds_bucket{controllerring="web",le="0.01"} 0)",
           R"(assignment_duration_seconds_bucket{controllerring="web",le="0.025"} 1)",
           R"(requests_total{code="409",verb="patch"} 2)",
           R"(requests_total{code="error",verb="watch"} 2)",
           R"(build_info{version="1.2.3"} 1)",
           "leader 0",
       }) {
    CHECK_THAT(text, HasSeries(series));
  }
  CHECK_THAT(text, !Catch::Contains("gone"));
}

TEST_CASE("Gauges follow the report, summed over clusters") {
  const std::string text = PrometheusMetrics("1").Scrape(BusyReport());

  for (const char* series : {
           "leader 1",
           R"(controllerring_metadata_generation{controllerring="web",uid="r1"} 3)",
           R"(controllerring_observed_generation{controllerring="web",uid="r1"} 2)",
           R"(controllerring_status_shards{controllerring="web",uid="r1"} 2)",
           R"(controllerring_status_available_shards{controllerring="web",uid="r1"} 1)",
           R"(shard_info{controllerring="web",namespace="shop",shard="a",uid="l1"} 1)",
           R"(shard_state{controllerring="web",namespace="shop",shard="b",state="dead"} 1)",
           R"(shard_state{controllerring="web",namespace="shop",shard="b",state="ready"} 0)",
           R"(queue_depth{controllerring="web",queue="new"} 5)",
           R"(problems{controllerring="web",reason="DrainStuck"} 1)",
           R"(problems{controllerring="web",reason="Backlog"} 2)",
           R"(objects_stalled{controllerring="web",reason="Backlog"} 9)",
           R"(drains_stuck{controllerring="web"} 1)",
           R"(controllerring_ready{controllerring="web"} 0)",
           R"(controllerring_failing_clusters{controllerring="web"} 1)",
           R"(watch_age_seconds{controllerring="web"} 7)",
       }) {
    CHECK_THAT(text, HasSeries(series));
  }
}

TEST_CASE("Every metric is in the manual") {
  std::stringstream manual;
  manual << std::ifstream(SHARDER_SOURCE_DIR "/docs/metrics.md").rdbuf();
  PrometheusMetrics metrics("1");
  CountEverything(metrics, "web");

  int families = 0;
  for (absl::string_view line : absl::StrSplit(metrics.Scrape(BusyReport()), '\n')) {
    if (!absl::ConsumePrefix(&line, "# TYPE ")) continue;
    absl::ConsumePrefix(&line, "controller_sharding_");
    CHECK_THAT(manual.str(),
               Catch::Contains("`" + std::string(line.substr(0, line.find(' '))) + "`"));
    ++families;
  }
  CHECK(families > 20);
}

}  // namespace
}  // namespace sharder
