#include "sharder/protocol/ring.h"

#include "test/unit/protocol/fixtures.h"

namespace sharder {

TEST_CASE("a ring that was written for the webhook sharder behaves as it did there") {
  const absl::StatusOr<RingSpec> ring = TryRing(R"({"resources": [
      {"group": "", "resource": "configmaps", "controlledResources": [
          {"group": "", "resource": "secrets"}, {"group": "apps", "resource": "deployments"}]},
      {"group": "apps", "resource": "deployments"}]})");
  REQUIRE(ring.ok());
  const RingSpec expected{.name = "web",
                          .resources = {{{"", "configmaps"}, Role::kMain},
                                        {{"apps", "deployments"}, Role::kMain, true},
                                        {{"", "secrets"}, Role::kControlled}},
                          .namespace_selector = DefaultNamespaceSelector("sharding-system")};
  CHECK(*ring == expected);
  CHECK(ring->namespace_selector.ToString() ==
        "kubernetes.io/metadata.name notin (kube-system,sharding-system)");
}

TEST_CASE("what is wrong with a ring is told by its field") {
  const auto [spec, field] = GENERATE(table<std::string, std::string>({
      {R"({"resources": [{"group": "apps/v1", "resource": "deployments"}]})", "spec.resources:"},
      {R"({"resources": [{"group": "", "resource": "../secrets"}]})", "spec.resources:"},
      {R"({"objectSelector": {"matchLabels": {"a": "b),c"}}})",
       "spec.objectSelector: matchLabels:"},
      {R"({"partitionBy": "Tenant"})", "spec.partitionBy:"},
      {R"({"admissionPolicy": true})", "spec.admissionPolicy:"},
      {R"({"failoverGracePeriod": "2h"})", "spec.failoverGracePeriod:"},
      {R"({"failoverGracePeriod": "-1s"})", "spec.failoverGracePeriod:"},
      {R"({"missingLeaseTimeout": "2h"})", "spec.missingLeaseTimeout:"},
      {R"({"missingLeaseTimeout": "60"})", "spec.missingLeaseTimeout:"},
      {R"({"maxConcurrentDrains": 0})", "spec.maxConcurrentDrains:"},
      {R"({"leaseNamespaces": ["A"]})", "spec.leaseNamespaces:"},
      {R"({"flux": {"controller": "helm-controller"}})", "spec.flux.shards:"},
      {R"({"flux": {"controller": "source-controller", "shards": ["a"]}})",
       "spec.flux.controller:"},
  }));
  CHECK_THAT(std::string(TryRing(spec).status().message()), Catch::StartsWith(field));
}

TEST_CASE("each duration of a ring is read from its own field") {
  const absl::StatusOr<RingSpec> ring =
      TryRing(R"({"failoverGracePeriod": "45s", "missingLeaseTimeout": "1m30s"})");
  REQUIRE(ring.ok());
  CHECK(ring->failover_grace_period == absl::Seconds(45));
  CHECK(ring->missing_lease_timeout == absl::Seconds(90));
}

TEST_CASE("a ring's name must fit into a label") {
  CHECK(TryRing("{}", std::string(63, 'a')).ok());
  CHECK_FALSE(TryRing("{}", std::string(64, 'a')).ok());
}

}  // namespace sharder
