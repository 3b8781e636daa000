// A policy's life in one cluster: installed, repaired, left over and removed.
#include "sharder/admission/policy_keeper.h"

#include "absl/strings/match.h"
#include "sharder/admission/policy.h"
#include "test/catch.h"
#include "test/sim/api_server.h"
#include "test/sim/process.h"

namespace sharder {
namespace {

struct PolicyRig {
  PolicyRig() {
    server.store().Install(policies);
    server.store().Install(bindings);
  }

  // As a new leader does.
  std::unique_ptr<PolicyKeeper> Keep(bool wanted, const std::string& ring_uid = "uid-1") {
    auto keeper = PolicyKeeper::Create(*client, "", ring_uid, {[] {}, [this] { ++sweeps; }});
    Update(*keeper, wanted, "a");
    world.RunFor(absl::Seconds(5));
    return keeper;
  }
  void Update(PolicyKeeper& keeper, bool wanted, const std::string& shard) {
    RingSpec spec{.name = "web",
                  .resources = {{main.name()}},
                  .algorithm = Algorithm::kRendezvous,
                  .admission_policy = wanted};
    if (with_children) spec.resources.push_back({SecretResource().name(), Role::kControlled});
    Site site = Site::Of(std::make_shared<RingView>(spec, std::vector<Shard>{{shard}}), "");
    for (SiteResource& resource : site.resources) {
      resource.served = true;
      resource.api = resource.spec.role == Role::kMain ? main : SecretResource();
    }
    keeper.Update(site, children_follow_keys);
  }
  void Remove(std::unique_ptr<PolicyKeeper>& keeper) {
    keeper->Remove([&] { keeper.reset(); });
    REQUIRE(world.RunUntil([&] { return keeper == nullptr; }));
  }
  size_t Objects() {
    return server.store().List(policies).size() + server.store().List(bindings).size();
  }
  int Requests(const std::string& verb) {
    return server.CountRequests(verb, policies.name().ToString());
  }

  const ApiResource policies{"admissionregistration.k8s.io", "v1beta1", "mutatingadmissionpolicies",
                             "MutatingAdmissionPolicy", false};
  const ApiResource bindings{policies.group, policies.version, "mutatingadmissionpolicybindings",
                             "MutatingAdmissionPolicyBinding", false};
  ApiResource main = sim::ConfigMapResource();
  bool with_children = false;
  bool children_follow_keys = false;
  sim::World world;
  sim::Network network{world};
  sim::ApiServer server{network, "cluster"};
  sim::Process process{network, "sharder"};
  std::shared_ptr<ApiClient> client = ApiClient::Create(process, {.endpoint = {server.url()}});
  int sweeps = 0;  // Calls of on_effective.
};

TEST_CASE_METHOD(PolicyRig, "a policy is applied once, and again when someone deletes it") {
  const auto keeper = Keep(true);
  world.RunFor(absl::Minutes(1));
  CHECK(keeper->active());
  CHECK(Objects() == 3);
  CHECK(Requests("patch") == 1);
  CHECK(sweeps == 1);

  REQUIRE(server.store().Delete(policies, "", PolicyName("web")).ok());
  CHECK(world.RunUntil([&] { return Objects() == 3; }, absl::Seconds(11)));
}

TEST_CASE_METHOD(PolicyRig, "a change during a write is applied right after it") {
  const auto keeper = Keep(true);
  Update(*keeper, true, "b");
  REQUIRE(world.RunUntil([&] { return Requests("patch") == 2; }));
  Update(*keeper, true, "c");
  world.RunFor(absl::Milliseconds(100));
  CHECK(absl::StrContains(server.store().List(policies).at(0)->json(), R"([\"c\"])"));
}

TEST_CASE_METHOD(PolicyRig, "a sweep follows when children stop following keys, and only then") {
  with_children = true;
  const auto keeper = Keep(true);
  for (const bool follow : {true, false}) {
    const int patches = Requests("patch");
    sweeps = 0;
    children_follow_keys = follow;
    Update(*keeper, true, "a");
    world.RunFor(absl::Minutes(1));
    CHECK(Requests("patch") == patches + 1);
    CHECK(sweeps == (follow ? 0 : 1));
  }
}

TEST_CASE_METHOD(PolicyRig, "the next leader removes a binding that the ring has no use for") {
  with_children = true;
  Keep(true);
  REQUIRE(Objects() == 4);
  with_children = false;
  const auto keeper = Keep(true);
  CHECK(Objects() == 3);
  const int deletions = server.CountRequests("delete", bindings.name().ToString());
  world.RunFor(absl::Minutes(1));
  CHECK(server.CountRequests("delete", bindings.name().ToString()) == deletions);
}

TEST_CASE_METHOD(PolicyRig, "a custom resource joins the policy 6 s after its schema appears") {
  main = {"example.com", "v1", "widgets", "Widget"};
  std::string index = R"({"paths": {}})";
  const Handle schemas = network.Intercept([&](sim::Call& call, sim::Fate& fate) {
    if (call.About("/openapi/v3")) fate.answer = HttpResponse{.code = 200, .body = index};
  });
  const auto keeper = Keep(true);
  CHECK(absl::StrContains(keeper->status().message(), "leaves out widgets.example.com"));

  index = R"({"paths": {"apis/example.com/v1": {}}})";
  REQUIRE(world.RunUntil([&] { return keeper->status().ok(); }));
  CHECK(!world.RunUntil([&] { return Objects() > 0; }, absl::Seconds(5.9)));
  CHECK(world.RunUntil([&] { return keeper->active(); }, absl::Seconds(1)));
}

TEST_CASE_METHOD(PolicyRig, "the next leader removes a policy that the ring does not want") {
  Keep(true);
  REQUIRE(Objects() == 3);
  Keep(false);
  CHECK(Objects() == 0);
}

TEST_CASE_METHOD(PolicyRig, "without the permission, only a ring that wants a policy tries") {
  server.Deny("get", policies.name().ToString());
  int tries = 0;
  const Handle counting = network.Intercept(
      [&](sim::Call& call, sim::Fate&) { tries += call.About(policies.resource) ? 1 : 0; });
  CHECK(Keep(false)->status().ok());
  CHECK(tries == 0);
  CHECK(absl::StrContains(Keep(true)->status().message(), "grant get, create, patch and delete"));
}

TEST_CASE_METHOD(PolicyRig, "a ring takes its policy with it, but not that of its successor") {
  auto old = Keep(true);
  auto successor = Keep(true, "uid-2");
  Remove(old);
  CHECK(Objects() == 3);
  Remove(successor);
  CHECK(Objects() == 0);
}

TEST_CASE_METHOD(PolicyRig, "a removal from a cluster that is down is given up") {
  auto keeper = Keep(true);
  server.Stop();
  Remove(keeper);
  CHECK(process.warnings().size() == 5);
}

}  // namespace
}  // namespace sharder
