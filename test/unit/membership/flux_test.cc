// Flux's instances are judged by their election Leases, which the sharder only reads.
#include "sharder/protocol/flux.h"

#include "test/unit/membership/membership_rig.h"

namespace sharder {
namespace {

struct FluxShard : MembershipRig {
  FluxShard() {
    spec.flux = {.controller = "kustomize-controller", .ns = "shards", .shards = {"a"}};
    lease = FluxLeaseName(*spec.flux, "a");
    Start();
    WriteLease(lease, "some-pod");
  }

  std::string lease;
};

TEST_CASE_METHOD(FluxShard, "a silent Flux instance is dead after two durations, with no write") {
  CHECK(membership->MayBeRunning("a"));
  CHECK(SecondsUntil([&] { return StateOf("a") == "dead"; }) == 30);
  CHECK(!membership->MayBeRunning("a"));
  AwaitFence("a");
  CHECK(server.CountRequests("patch", "leases.coordination.k8s.io") == 0);
}

TEST_CASE_METHOD(FluxShard, "a Flux instance is not dead merely because the watch is silent") {
  SilenceWatch();
  for (int second = 0; second < 40; ++second) {
    WriteLease(lease, "some-pod");
    REQUIRE(!world.RunUntil([&] { return StateOf("a") == "dead"; }, absl::Seconds(1)));
  }
  CHECK(StateOf("a") == "ready");
}

TEST_CASE_METHOD(FluxShard, "a Flux instance that releases its Lease has time to roll out") {
  WriteLease(lease, "");
  CHECK(SecondsUntil([&] { return StateOf("a") == "dead"; }) ==
        absl::ToInt64Seconds(kFluxLeaseDuration));
}

TEST_CASE_METHOD(FluxShard, "a listed shard with no Lease is reported, and given up in time") {
  DeleteLease(lease);
  CHECK(StateOf("a") == "dead");
  CHECK(ProblemNames() == std::vector<std::string>{"LeaseMissing"});
  CHECK(AwaitFence("a") == absl::ToInt64Seconds(kFluxLeaseDuration));
}

TEST_CASE_METHOD(FluxShard, "an instance with no selector may be reconciling anything") {
  CHECK(!membership->MayBeRunning(""));
  WriteLease(FluxLeasePrefix(*spec.flux), "main-pod");
  CHECK(membership->MayBeRunning(""));
  CHECK(ProblemNames() == std::vector<std::string>{"InvalidLease"});
}

}  // namespace
}  // namespace sharder
