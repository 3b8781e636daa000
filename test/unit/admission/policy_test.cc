// What a ring's admission policy says. test/e2e/policy has a real API server run its CEL.
#include "sharder/admission/policy.h"

#include <memory>
#include <optional>

#include "absl/strings/match.h"
#include "test/catch.h"
#include "test/sim/api_server.h"

namespace sharder {
namespace {

const std::vector<ApiResource>& ServedResources() {
  static const std::vector<ApiResource> resources = {
      sim::ConfigMapResource(), {"example.com", "v2", "widgets", "Widget"}, SecretResource()};
  return resources;
}

Site SiteOf(const RingView& ring, const std::string& cluster = "") {
  Site site = Site::Of(std::make_shared<RingView>(ring), cluster);
  for (size_t index = 0; index < site.resources.size(); ++index) {
    site.resources[index].served = true;
    site.resources[index].api = ServedResources()[index];
  }
  return site;
}

JsonDocument PolicyOf(const RingView& ring, const std::string& cluster = "") {
  const Site site = SiteOf(ring, cluster);
  const PolicySite where{cluster, "ring-uid", "admissionregistration.k8s.io/v1"};
  return *JsonDocument::Parse(PolicyManifest({site, site.Served()}, where).text());
}

// Such as "CREATE secrets", for each rule.
std::vector<std::string> RulesOf(JsonView match) {
  std::vector<std::string> rules;
  for (const JsonView rule : match["resourceRules"].elements()) {
    rules.push_back(rule["operations"].elements().at(0).string() + " " +
                    rule["resources"].elements().at(0).string());
  }
  return rules;
}

std::string VariableOf(const JsonDocument& policy, absl::string_view name) {
  for (const JsonView variable : policy.root()["spec"]["variables"].elements()) {
    if (variable["name"].view() == name) return variable["expression"].string();
  }
  return "";
}

RingView RendezvousOf(std::vector<Shard> shards, PartitionBy partition_by = PartitionBy::kObject) {
  return {{.name = "web",
           .resources = {{ServedResources()[0].name()},
                         {ServedResources()[1].name()},
                         {ServedResources()[2].name(), Role::kControlled}},
           .partition_by = partition_by,
           .algorithm = Algorithm::kRendezvous,
           .admission_policy = true},
          std::move(shards)};
}

TEST_CASE("a policy never fails a request, and sees no update in a ring that moves families") {
  const JsonDocument policy = PolicyOf(RendezvousOf({{"a"}}, PartitionBy::kRootOwner));
  CHECK(policy.root()["spec"]["failurePolicy"].view() == "Ignore");
  CHECK(RulesOf(policy.root()["spec"]["matchConstraints"]) ==
        std::vector<std::string>{"CREATE configmaps", "CREATE widgets", "CREATE secrets"});
}

TEST_CASE("the only updates that a policy sees are of main objects with a next shard") {
  const Site site = SiteOf(RendezvousOf({{"a"}}));
  const std::optional<Json> manifest =
      BindingManifest({site, site.Served()}, {}, Binding::kHandover);
  const JsonDocument binding = *JsonDocument::Parse(manifest.value_or(Json::Object()).text());
  const JsonView match = binding.root()["spec"]["matchResources"];
  CHECK(RulesOf(match) == std::vector<std::string>{"UPDATE configmaps", "UPDATE widgets"});
  CHECK(Selector::Parse(match["objectSelector"])->ToString() == site.ring().keys().next);
}

TEST_CASE("no expression outgrows the API server's limit, however many shards there are") {
  std::vector<Shard> shards;
  for (int i = 0; i < kMaxPolicyWeight; ++i) {
    const std::string name = std::string(59, 'x') + std::to_string(1000 + i);
    shards.push_back({.name = name, .lease_namespace = name});
  }
  const JsonDocument policy = PolicyOf(RendezvousOf(shards));
  for (const JsonView variable : policy.root()["spec"]["variables"].elements()) {
    CHECK(variable["expression"].view().size() < 100'000);
  }
  CHECK(VariableOf(policy, "creators") == "[]");
}

TEST_CASE("a policy names the shards that take objects, once for each unit of weight") {
  const RingView ring = RendezvousOf({{.name = "a", .weight = 2},
                                      {.name = "b", .cordoned = true},
                                      {.name = "c", .state = ShardState::kDead},
                                      {.name = "d"}});
  CHECK(VariableOf(PolicyOf(ring), "shards") == R"(["a", "a", "d"])");
}

TEST_CASE("with no shard, a policy matches nothing") {
  const JsonDocument policy = PolicyOf(RendezvousOf({}));
  std::string conditions;
  for (const JsonView condition : policy.root()["spec"]["matchConditions"].elements()) {
    conditions += condition["expression"].string();
  }
  CHECK(conditions == "false");
}

TEST_CASE("a cluster's name cannot break out of the CEL") {
  const std::string hashed = VariableOf(PolicyOf(RendezvousOf({{"a"}}), "'+eu"), "hashed");
  CHECK(absl::StrContains(hashed, "272b6575"));
  CHECK(!absl::StrContains(hashed, "'+eu"));
}

TEST_CASE("a policy says whose it is, and is owned by its ring only in the control cluster") {
  const RingView ring = RendezvousOf({{"a"}});
  const JsonDocument here = PolicyOf(ring);
  const JsonDocument there = PolicyOf(ring, "eu");
  CHECK(!here.root()["metadata"]["ownerReferences"].is_null());
  CHECK(there.root()["metadata"]["ownerReferences"].is_null());
  CHECK(RingUidOfPolicy(there.root()) == "ring-uid");
  CHECK(ApiVersionsOfPolicy(there.root()) ==
        std::vector<std::string>{"v1", "example.com/v2", "v1", "v1", "example.com/v2"});
}

TEST_CASE("Flux, and weights past the limit, rule a policy out") {
  CHECK(CheckPolicyPossible(RendezvousOf({{.name = "a", .weight = kMaxPolicyWeight}})).ok());
  CHECK(
      !CheckPolicyPossible(RendezvousOf({{.name = "a", .weight = kMaxPolicyWeight}, {"b"}})).ok());
  CHECK(!CheckPolicyPossible({{.name = "web", .flux = FluxSpec()}, {}}).ok());
}

}  // namespace
}  // namespace sharder
