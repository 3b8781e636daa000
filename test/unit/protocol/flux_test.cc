#include "sharder/protocol/flux.h"

#include "sharder/protocol/flux_object.h"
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

TEST_CASE("a HelmRelease is often idle although it is Progressing") {
  const auto [step, ready, reason, busy] =
      GENERATE(table<std::string, std::string, std::string, bool>({
          {"Fulfilling prerequisites", "False", "SourceNotReady", false},
          {"Fulfilling prerequisites", "False", "DependencyNotReady", false},
          {"Fulfilling prerequisites", "False", "ValuesError", false},
          {"Fulfilling prerequisites", "False", "UpgradeFailed", true},
          {"Fulfilling prerequisites", "True", "UpgradeSucceeded", true},
          {"Running 'install' action with timeout of 5m0s", "Unknown", "Progressing", true},
          {"Running 'install' action with timeout of 5m0s", "False", "InstallFailed", false},
          {"Running 'rollback' action with timeout of 5m0s", "False", "UpgradeFailed", true},
          {"Running 'test' action with timeout of 5m0s", "False", "StateError", true},
      }));
  const bool suspended = GENERATE(false, true);
  CAPTURE(step, reason, suspended);
  const Json conditions =
      Json::Array({Json::Object({{"type", "Reconciling"},
                                 {"status", "True"},
                                 {"reason", "Progressing"},
                                 {"message", step}}),
                   Json::Object({{"type", "Ready"}, {"status", ready}, {"reason", reason}})});
  const auto object =
      JsonDocument::Parse(Json::Object({{"spec", Json::Object({{"suspend", suspended}})},
                                        {"status", Json::Object({{"conditions", conditions}})}})
                              .text());
  REQUIRE(object.ok());
  CHECK(IsFluxReconciling(object->root()) == (busy && !suspended));
}

TEST_CASE("a label is a copy if its writer also wrote what only Flux adds") {
  const auto origin = [](const std::vector<Json>& entries) {
    const auto object = JsonDocument::Parse(
        Json::Object({{"metadata", Json::Object({{"managedFields", Json::Array(entries)}})}})
            .text());
    REQUIRE(object.ok());
    return OriginOfFluxLabel(object->root());
  };
  const auto entry = [](const char* manager, const char* operation, const char* other_label) {
    const Json labels =
        Json::Object({{"f:sharding.fluxcd.io/key", Json::Object()}, {other_label, Json::Object()}});
    const Json fields = Json::Object({{"f:metadata", Json::Object({{"f:labels", labels}})}});
    return Json::Object({{"manager", manager}, {"operation", operation}, {"fieldsV1", fields}});
  };
  const char* const applied_by = "f:kustomize.toolkit.fluxcd.io/name";
  const Json git = entry("kustomize-controller", "Apply", applied_by);
  CHECK(origin({}) == LabelOrigin::kUnrecorded);
  CHECK(origin({entry("restore", "Update", applied_by)}) == LabelOrigin::kCopy);
  CHECK(origin({entry("kubectl-create", "Update", "f:team")}) == LabelOrigin::kChosen);
  CHECK(origin({git, entry("velero-server", "Update", "f:team")}) == LabelOrigin::kChosen);
  CHECK(origin({entry("sharder", "Update", "f:team"), git}) == LabelOrigin::kChosen);
}

TEST_CASE("Flux's own sync has no shard, whatever its name") {
  const auto decide = [](const std::string& group, const std::string& ns, const Labels& labels) {
    const RingView ring = RingOf(
        {{"a"}},
        absl::StrCat(
            R"({"flux": {"controller": "c", "shards": ["a"]}, "resources": [{"resource": "r", "group": ")",
            group, R"(.toolkit.fluxcd.io"}]})"));
    return Told(DecideMain(ring, {.ns = ns, .name = "prod", .labels = labels}, "key"));
  };
  const auto applied_by = [](const std::string& name) -> Labels {
    return {{"kustomize.toolkit.fluxcd.io/name", name},
            {"kustomize.toolkit.fluxcd.io/namespace", "flux-system"}};
  };
  Labels of_operator = {{"fluxcd.controlplane.io/name", "flux"}};
  CHECK(decide("kustomize", "flux-system", of_operator) == "Leave > NotSelected");
  CHECK(decide("kustomize", "flux-system", applied_by("prod")) == "Leave > NotSelected");
  CHECK(decide("kustomize", "flux-system", applied_by("other")) == "Assign >a Unassigned");
  CHECK(decide("kustomize", "shop", of_operator) == "Assign >a Unassigned");
  CHECK(decide("helm", "flux-system", applied_by("prod")) == "Assign >a Unassigned");
  of_operator.emplace_back(kFluxShardLabel, "a");
  CHECK(decide("kustomize", "flux-system", of_operator) == "Move a> Exempt");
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
