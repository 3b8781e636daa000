// The rules of docs/safety.md that membership upholds for shards with a labelled Lease.
#include "sharder/protocol/fence.h"
#include "test/unit/membership/membership_rig.h"

namespace sharder {
namespace {

using Names = std::vector<std::string>;

struct RunningShard : MembershipRig {
  RunningShard() {
    Start();
    Hold("a");
  }
  bool LeaseIsFence() { return IsFence(LeaseOf("a")); }
};

struct ReleasedShard : RunningShard {
  ReleasedShard() { Release("a"); }
};

TEST_CASE_METHOD(RunningShard, "a silent shard expires, is fenced, and is at last deleted") {
  has_objects = false;
  const auto labelled = [this](const char* state) {
    return [this, state] {
      return *FindLabel(LeaseOf("a").meta.labels, kStateLabel) == state && StateOf("a") == state;
    };
  };
  CHECK(labelled("ready")());
  CHECK(SecondsUntil(labelled("expired")) == 15);
  CHECK(SecondsUntil(labelled("dead")) == 15);
  CHECK(LeaseIsFence());
  CHECK(SecondsUntil([&] { return !LeaseIsFence(); }) == 30);
  CHECK(SecondsUntil([&] { return !HasLease("a"); }) == 61);
  CHECK(process.counters().fences == 1);
}

TEST_CASE_METHOD(RunningShard, "rule 1: a shard that holds its Lease is not fenced on request") {
  CHECK(IsRefusedFor(absl::Seconds(29), "a"));
  CHECK(LeaseOf("a").spec.holder == "a");
  CHECK(membership->MayBeRunning("a"));
}

TEST_CASE_METHOD(ReleasedShard, "rule 1: a released Lease lets nothing leave until we hold it") {
  CHECK(StateOf("a") == "dead");
  CHECK(!membership->RequestFence("a", "eu"));
  world.RunFor(kMoment);
  CHECK(LeaseIsFence());
  CHECK(wakeups == 1);
  CHECK(membership->IsFenced("a"));
  CHECK(!membership->MayBeRunning("a"));
}

TEST_CASE_METHOD(ReleasedShard, "rule 1: each Lease of a shard's name must be fenced") {
  WriteLease("a", "a", 15, "elsewhere");
  CHECK(IsRefusedFor(absl::Seconds(3), "a"));
  CHECK(LeaseIsFence());

  WriteLease("a", "", 1, "elsewhere");
  AwaitFence("a");
  CHECK(IsFence(LeaseOf("a", "elsewhere")));
}

TEST_CASE_METHOD(ReleasedShard, "rule 1: a fence on a Lease that was replaced counts for nothing") {
  AwaitFence("a");
  SilenceWatch();
  DeleteLease("a");
  Hold("a");
  network.Break();
  CHECK(SecondsUntil([&] { return StateOf("a") == "ready"; }) < 4);
  CHECK(!membership->IsFenced("a"));
}

TEST_CASE_METHOD(ReleasedShard, "rule 3: a shard that is back before the fence lands wins") {
  const Handle slow = OnLeaseWrite([](sim::Fate& fate) { fate.request_delay = absl::Seconds(1); });
  membership->RequestFence("a", "eu");
  world.RunFor(kMoment);
  Hold("a");
  CHECK(IsRefusedFor(absl::Seconds(10), "a"));
  CHECK(LeaseOf("a").spec.holder == "a");
}

TEST_CASE_METHOD(ReleasedShard, "rule 3: an orphaned Lease stays while it has objects") {
  world.RunFor(absl::Minutes(5));
  CHECK(StateOf("a") == "orphaned");
  has_objects = false;
  CHECK(SecondsUntil([&] { return !HasLease("a"); }) < 31);
}

TEST_CASE_METHOD(ReleasedShard, "rule 3: a Lease is not deleted under a shard that is back") {
  has_objects = false;
  const Handle slow = OnLeaseWrite([](sim::Fate& fate) { fate.request_delay = absl::Seconds(1); });
  SecondsUntil([&] {
    return network.CountOpen([](const sim::Call& call) { return call.request.method == "DELETE"; });
  });
  Hold("a");
  world.RunFor(absl::Seconds(5));
  CHECK(LeaseOf("a").spec.holder == "a");
}

TEST_CASE_METHOD(ReleasedShard, "rule 4: the time for moves counts from when the fence was sent") {
  const Handle slow = OnLeaseWrite([](sim::Fate& fate) { fate.reply_delay = absl::Seconds(3); });
  CHECK(AwaitFence("a") == 3);
  CHECK(SecondsUntil([&] { return !membership->IsFenced("a"); }) == 2);
}

TEST_CASE_METHOD(ReleasedShard, "rule 4: a fence whose reply is lost lets nothing leave") {
  const Handle lost =
      OnLeaseWrite([](sim::Fate& fate) { fate.reply_delay = absl::InfiniteDuration(); });
  CHECK(IsRefusedFor(absl::Seconds(20), "a"));
  CHECK(LeaseIsFence());
}

TEST_CASE_METHOD(ReleasedShard, "rule 4: a sharder that was frozen finds its fence over") {
  AwaitFence("a");
  process.Pause();
  world.RunFor(absl::Seconds(5));
  CHECK(!membership->IsFenced("a"));
}

TEST_CASE_METHOD(ReleasedShard, "rule 5: a fence is renewed while moves succeed, then runs out") {
  AwaitFence("a");
  for (int move = 0; move < 60; ++move) {
    membership->NoteProgress("a", "eu");
    REQUIRE(membership->RequestFence("a", "eu"));
    world.RunFor(absl::Seconds(1));
  }
  CHECK(process.counters().fences == 1);
  SecondsUntil([&] { return !membership->IsFenced("a"); });
  CHECK(SecondsUntil([&] { return LeaseOf("a").spec.holder.empty(); }) == 10);
}

TEST_CASE_METHOD(RunningShard,
                 "rule 5: another sharder's fence is not ours, and is not cut short") {
  WriteLease("a", std::string(kFenceHolder), 120);
  world.RunFor(absl::Seconds(100));
  CHECK(LeaseIsFence());
  CHECK(!membership->IsFenced("a"));
  AwaitFence("a");
  CHECK(SecondsUntil([&] { return !LeaseIsFence(); }) == 120);
}

TEST_CASE_METHOD(ReleasedShard, "rule 6: a dead shard is not fenced unless a cluster asks") {
  CHECK(!world.RunUntil([&] { return process.counters().fences > 0; }, absl::Minutes(5)));
}

TEST_CASE_METHOD(ReleasedShard, "rule 6: between fences with no move, the shard gets a turn") {
  AwaitFence("a");
  const auto asking_until = [this](bool fence) {
    return SecondsUntil([&] {
      membership->RequestFence("a", "eu");
      return LeaseIsFence() == fence;
    });
  };
  CHECK(asking_until(false) == 15);
  CHECK(asking_until(true) == 10);
}

TEST_CASE_METHOD(RunningShard, "rule 7: a name with no Lease is given up after two lists") {
  CHECK(AwaitFence("never-seen") == 15);

  WriteLease("slow", "slow", 40);
  DeleteLease("slow");
  CHECK(AwaitFence("slow") == 40);
}

TEST_CASE_METHOD(RunningShard, "rule 7: a Lease that is back for a moment starts the wait anew") {
  DeleteLease("a");
  CHECK(IsRefusedFor(absl::Seconds(10), "a"));
  Hold("a");
  DeleteLease("a");
  CHECK(AwaitFence("a") == 15);
}

TEST_CASE_METHOD(RunningShard, "rule 7: a silent watch does not show that a Lease is missing") {
  CHECK(IsRefusedFor(absl::Seconds(10), "b"));
  SilenceWatch();
  Hold("b");
  CHECK(IsRefusedFor(absl::Seconds(15), "b"));
  CHECK(StateOf("b") == "ready");
}

TEST_CASE_METHOD(RunningShard, "rule 7: a Lease that is left out counts as none, and is reported") {
  spec.lease_namespaces = {"trusted"};
  REQUIRE(membership->Configure(spec));
  CHECK(AwaitFence("a") == 15);
  CHECK(StateOf("a") == "unknown");
  CHECK(ProblemNames() == Names{"InvalidLease"});
  CHECK(server.Events("InvalidLease").size() == 1);
}

TEST_CASE_METHOD(RunningShard, "rule 8: a step of the wall clock expires nobody") {
  process.StepWallClock(absl::Hours(1));
  CHECK(SecondsUntil([&] { return StateOf("a") != "ready"; }) == 15);
}

TEST_CASE_METHOD(RunningShard, "rule 8: no time passes in an outage, and then all start afresh") {
  world.RunFor(absl::Seconds(10));
  server.Stop();
  world.RunFor(absl::Minutes(2));
  CHECK(StateOf("a") == "ready");
  CHECK(ProblemNames() == Names{"StaleWatch"});

  server.Start();
  SecondsUntil([&] { return ProblemNames().empty(); });
  CHECK(SecondsUntil([&] { return StateOf("a") != "ready"; }) == 15);
}

TEST_CASE_METHOD(ReleasedShard, "rule 8: a view that is behind fails to fence, and catches up") {
  SilenceWatch();
  Hold("a");
  CHECK(IsRefusedFor(absl::Seconds(3), "a"));
  CHECK(LeaseOf("a").spec.holder == "a");
  CHECK(StateOf("a") == "ready");
}

TEST_CASE_METHOD(ReleasedShard, "a forbidden fence is a problem, and is retried with backoff") {
  int writes = 0;
  const Handle counting = OnLeaseWrite([&](sim::Fate&) { ++writes; });
  server.Deny("patch", "leases.coordination.k8s.io");
  CHECK(IsRefusedFor(absl::Seconds(30), "a"));
  CHECK(ProblemNames() == Names{"MissingPermission"});
  CHECK(writes < 20);

  server.Allow("patch", "leases.coordination.k8s.io");
  AwaitFence("a");
  CHECK(ProblemNames().empty());
}

}  // namespace
}  // namespace sharder
