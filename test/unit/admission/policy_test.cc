// What a ring's admission policy says. test/e2e/policy has a real API server run its CEL.
#include "sharder/admission/policy.h"

#include "absl/strings/match.h"
#include "test/catch.h"
#include "test/sim/api_server.h"

namespace sharder {
namespace {

JsonDocument PolicyOf(const RingView& ring, const std::string& cluster = "") {
  const std::vector<ApiResource> main = {sim::ConfigMapResource(),
                                         {"example.com", "v2", "widgets", "Widget"}};
  const PolicySite site{cluster, "ring-uid", "admissionregistration.k8s.io/v1"};
  return *JsonDocument::Parse(PolicyManifest(ring, main, site).text());
}

std::string VariableOf(const JsonDocument& policy, absl::string_view name) {
  for (const JsonView variable : policy.root()["spec"]["variables"].elements()) {
    if (variable["name"].view() == name) return variable["expression"].string();
  }
  return "";
}

RingView RendezvousOf(std::vector<Shard> shards) {
  return {{.name = "web", .algorithm = Algorithm::kRendezvous}, std::move(shards)};
}

TEST_CASE("a policy never fails a request, and sees only creations") {
  const JsonDocument policy = PolicyOf(RendezvousOf({{"a"}}));
  CHECK(policy.root()["spec"]["failurePolicy"].view() == "Ignore");
  std::vector<std::string> operations;
  for (const JsonView rule :
       policy.root()["spec"]["matchConstraints"]["resourceRules"].elements()) {
    for (const JsonView name : rule["operations"].elements()) operations.push_back(name.string());
  }
  CHECK(operations == std::vector<std::string>{"CREATE", "CREATE"});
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
  const std::string sum = VariableOf(PolicyOf(RendezvousOf({{"a"}}), "'+eu"), "sum");
  CHECK(absl::StrContains(sum, "272b6575"));
  CHECK(!absl::StrContains(sum, "'+eu"));
}

TEST_CASE("a policy says whose it is, and is owned by its ring only in the control cluster") {
  const RingView ring = RendezvousOf({{"a"}});
  const JsonDocument here = PolicyOf(ring);
  const JsonDocument there = PolicyOf(ring, "eu");
  CHECK(!here.root()["metadata"]["ownerReferences"].is_null());
  CHECK(there.root()["metadata"]["ownerReferences"].is_null());
  CHECK(RingUidOfPolicy(there.root()) == "ring-uid");
  CHECK(ApiVersionsOfPolicy(there.root()) == std::vector<std::string>{"v1", "example.com/v2"});
}

TEST_CASE("Flux, and weights past the limit, rule a policy out") {
  CHECK(CheckPolicyPossible(RendezvousOf({{.name = "a", .weight = kMaxPolicyWeight}})).ok());
  CHECK(
      !CheckPolicyPossible(RendezvousOf({{.name = "a", .weight = kMaxPolicyWeight}, {"b"}})).ok());
  CHECK(!CheckPolicyPossible({{.name = "web", .flux = FluxSpec()}, {}}).ok());
}

}  // namespace
}  // namespace sharder
