#include "sharder/protocol/flux.h"

#include "test/unit/protocol/fixtures.h"

namespace sharder {
namespace {

RingView FluxRing(bool rebalance = false) {
  return RingOf({{"shard1"}, {"shard2"}},
                absl::StrCat(R"({"flux": {"controller": "kustomize-controller", )",
                             R"("shards": ["shard1", "shard2"], "rebalance": )",
                             rebalance ? "true" : "false", "}}"));
}

}  // namespace

TEST_CASE("a Flux shard's Lease is named after its selector") {
  const FluxSpec flux{.controller = "kustomize-controller"};
  CHECK(FluxLeaseName(flux, "shard1") == "kustomize-controller-leader-election-73fdc1be");
  CHECK(FluxLeaseName(flux, "shard2") == "kustomize-controller-leader-election-b5f72efd");
}

TEST_CASE("a Flux object leaves a live shard only where the ring opts in") {
  const RingView sticky = FluxRing();
  const ObjectMeta object = ObjectOn(sticky, "shard1");
  const std::string key = KeyOn(sticky, "shard2");
  CHECK(sticky.keys().shard == "sharding.fluxcd.io/key");
  CHECK(Told(DecideMain(sticky, object, key)) == "Leave shard1>shard2 Sticky");
  CHECK(Told(DecideMain(FluxRing(true), object, key)) == "Move shard1>shard2 Rebalance");
  CHECK(Told(DecideMain(sticky, {"flux-system", "flux-system"}, key)) == "Leave > NotSelected");
}

TEST_CASE("a Flux object is taken from a running instance only while it is idle") {
  const RingView ring = FluxRing();
  const auto review = [&](const std::string& object, bool running) {
    const auto json = JsonDocument::Parse(object);
    REQUIRE(json.ok());
    const Decision move{Action::kMove, Reason::kRebalance, "a", "b"};
    return Told(ring.handover().Review(move, json->root(), running));
  };
  const auto reconciling = [](const std::string& reason) {
    return R"({"status": {"conditions": [{"type": "Reconciling", "status": "True", "reason": ")" +
           reason + R"("}]}})";
  };
  const auto labelled_by = [](const std::string& manager) {
    return R"({"metadata": {"managedFields": [{"manager": ")" + manager +
           R"(", "fieldsV1": {"f:metadata": {"f:labels": {"f:sharding.fluxcd.io/key": {}}}}}]}})";
  };
  const std::string terminating = R"({"metadata": {"deletionTimestamp": "t"}})";
  CHECK(review(reconciling("Progressing"), true) == "Wait a>b Reconciling");
  CHECK(review(reconciling("Progressing"), false) == "Move a>b Rebalance");
  CHECK(review(reconciling("ProgressingWithRetry"), true) == "Move a>b Rebalance");
  CHECK(review(terminating, true) == "Leave a>b Terminating");
  CHECK(review(terminating, false) == "Move a>b Rebalance");
  CHECK(review(labelled_by("sharder"), true) == "Move a>b Rebalance");
  CHECK(review(labelled_by("kubectl-label"), false) == "Leave a>b ForeignLabel");
}

TEST_CASE("a Flux rollout is not a death") {
  const auto state = [](const std::string& holder, int seconds) {
    const Lease lease{.spec = {.holder = holder, .duration = absl::Seconds(35)}};
    return JudgeFlux(lease, absl::Seconds(seconds), absl::ZeroDuration()).state;
  };
  CHECK(state("", 34) == ShardState::kExpired);
  CHECK(state("", 35) == ShardState::kDead);
  CHECK(state("pod_1", 69) == ShardState::kExpired);
  CHECK(state("pod_1", 70) == ShardState::kDead);
}

}  // namespace sharder
