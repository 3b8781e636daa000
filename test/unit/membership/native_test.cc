// The rules of docs/safety.md that membership upholds for shards with a labelled Lease.
#include <algorithm>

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
  objects = ShardObjects::kNone;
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
  objects = ShardObjects::kNone;
  CHECK(SecondsUntil([&] { return !HasLease("a"); }) < 31);
}

TEST_CASE_METHOD(ReleasedShard, "rule 3: a Lease is not deleted under a shard that is back") {
  objects = ShardObjects::kNone;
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

// A move of the ConfigMap "cart" off the shard.
struct MoveOffShard : ReleasedShard {
  MoveOffShard() {
    const std::string cart =
        R"({"metadata":{"namespace":"shop","name":"cart","labels":{"s":"a"}}})";
    REQUIRE(server.store().Create(sim::ConfigMapResource(), cart).ok());
    AwaitFence("a");
    REQUIRE(membership->BeginMove(move).has_value());
  }
  void End(int code, const char* message = "") {
    membership->EndMove(move, ApiError(ServerStatus{code, message}), /*timed_out=*/false);
  }
  void Commit() {
    REQUIRE(
        server.store()
            .Patch(sim::ConfigMapResource(), "shop", "cart", R"({"metadata":{"labels":{"s":"b"}}})")
            .ok());
  }
  int64_t SecondsFenced() {
    return SecondsUntil([&] { return !LeaseIsFence(); }, absl::Minutes(15));
  }

  const FencedMove move{"a", "s", "eu", sim::ConfigMapResource().Path("shop", "cart"), client};
};

TEST_CASE_METHOD(MoveOffShard, "rule 4: a move has a longer fence once one has timed out") {
  membership->EndMove(move, MarkNeverSent(absl::DeadlineExceededError("")), /*timed_out=*/true);
  CHECK(!membership->IsFenced("a"));
  CHECK(AwaitFence("a") == 0);
  const WriteLimits limits = membership->BeginMove(move).value();
  CHECK(limits.timeout == absl::Seconds(35));
  CHECK(limits.send_by + limits.timeout + kShardCacheLag <=
        process.Now() + LeaseOf("a").spec.duration);
}

TEST_CASE_METHOD(MoveOffShard, "rule 6: a move that was refused keeps no fence") {
  SECTION("by the server") { End(403); }
  SECTION("by a broken webhook") {
    End(500, R"(Internal error occurred: failed calling webhook "x")");
  }
  SECTION("with no connection") {
    membership->EndMove(move, MarkNeverSent(absl::UnavailableError("")), /*timed_out=*/false);
  }
  CHECK(SecondsFenced() == 15);
}

TEST_CASE_METHOD(MoveOffShard, "rule 6: a move in doubt keeps the fence until it has committed") {
  SECTION("it has failed") { End(504); }
  SECTION("it was cancelled") {}
  SECTION("it has failed, and its retry was refused") {
    End(500);
    membership->BeginMove(move);
    End(429);
  }
  SECTION("it has failed, and the Leases cannot be read any more") {
    End(500);
    for (const char* verb : {"list", "watch"}) server.Deny(verb, "leases.coordination.k8s.io");
    network.Break();
  }
  world.RunFor(absl::Seconds(45));
  const std::string renewed = LeaseOf("a").spec.renew_time;
  world.RunFor(absl::Seconds(5));
  CHECK(LeaseOf("a").spec.renew_time != renewed);
  CHECK(ProblemNames().back() == "MoveInDoubt");

  for (const char* verb : {"list", "watch"}) server.Allow(verb, "leases.coordination.k8s.io");
  Commit();
  const int64_t seconds = SecondsFenced();
  CHECK(seconds >= 5);
  CHECK(seconds <= 20);
  CHECK(ProblemNames().empty());
  CHECK(process.counters().fences == 1);
}

TEST_CASE_METHOD(MoveOffShard, "rule 6: a read settles a move a minute after its time-out") {
  End(504);
  const int64_t seconds = SecondsFenced();
  CHECK(seconds >= 8 + 60 + 5);
  CHECK(seconds <= 8 + 60 + 2 + 15);
}

TEST_CASE_METHOD(MoveOffShard,
                 "rule 6: a cluster that never answers keeps a fence for 10 minutes") {
  server.Deny("get", "configmaps");
  End(504);
  world.RunFor(absl::Minutes(10) + absl::Seconds(2));
  REQUIRE(LeaseIsFence());
  REQUIRE(ProblemNames() == Names{"MoveInDoubt"});
  CHECK_THAT(membership->Problems()[0].message, Catch::Contains("may start again"));
  CHECK(SecondsFenced() <= 15);
}

TEST_CASE_METHOD(MembershipRig, "rule 6: an earlier sharder's fence stays while it has objects") {
  WriteLease("a", std::string(kFenceHolder), 15);
  Start();
  const auto released = [&] { return !IsFence(LeaseOf("a")); };
  SECTION("it has none") {
    objects = ShardObjects::kNone;
    CHECK(SecondsUntil(released) == 15);
  }
  SECTION("it has some for a while") {
    CHECK(!world.RunUntil(released, absl::Minutes(1)));
    objects = ShardObjects::kNone;
    // The next search, and then the last fence.
    CHECK(SecondsUntil(released) <= 8 + 15 + 1);
  }
  SECTION("it has some for good") {
    const auto seconds = SecondsUntil(released, absl::Minutes(2));
    CHECK(seconds >= 15 + 60 + 5);
    CHECK(seconds <= 100);
  }
  SECTION("they cannot be listed") {
    objects = ShardObjects::kUnknown;
    CHECK(SecondsUntil(released, absl::Minutes(11)) >= 600);
  }
}

TEST_CASE_METHOD(ReleasedShard, "rule 9: a dead shard is not fenced unless a cluster asks") {
  CHECK(!world.RunUntil([&] { return process.counters().fences > 0; }, absl::Minutes(5)));
}

TEST_CASE_METHOD(ReleasedShard, "rule 9: between fences with no move, the shard gets a turn") {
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

TEST_CASE_METHOD(MoveOffShard, "rule 7: nothing leaves while another Lease could go unseen") {
  End(500);
  for (const char* verb : {"list", "watch"}) server.Deny(verb, "leases.coordination.k8s.io");
  network.Break();
  world.RunFor(absl::Seconds(1));
  WriteLease("a", "a", 15, "elsewhere");
  CHECK(IsRefusedFor(absl::Seconds(30), "a"));
  CHECK(LeaseIsFence());
}

TEST_CASE_METHOD(RunningShard, "rule 7: a name with no Lease is given up after two lists") {
  CHECK(AwaitFence("never-seen") == 15);

  WriteLease("slow", "slow", 40);
  DeleteLease("slow");
  CHECK(AwaitFence("slow") == 40);
}

TEST_CASE_METHOD(MembershipRig, "rule 7: a ring can say how long an unseen Lease lasts") {
  spec.missing_lease_timeout = absl::Seconds(60);
  Start();
  CHECK(AwaitFence("never-seen") == 60);
}

TEST_CASE_METHOD(RunningShard,
                 "rule 7: a Lease of the same name does not stand in for a missing one") {
  WriteLease("a", "a", 40);
  SECTION("it was there before") {
    WriteLease("a", "", 1, "old");
    DeleteLease("a");
  }
  SECTION("it appears afterwards") {
    DeleteLease("a");
    WriteLease("a", "", 1, "old");
  }
  SECTION("the sharder has started since") {
    WriteLease("a", "", 1, "old");
    DeleteLease("a");
    spec.missing_lease_timeout = absl::Seconds(40);
    Start();
  }
  CHECK(AwaitFence("a") == 40);
  CHECK(IsFence(LeaseOf("a", "old")));
}

TEST_CASE_METHOD(RunningShard, "rule 7: a ready shard's old Lease is deleted, and then forgotten") {
  WriteLease("a", "", 1, "old");
  for (int renewals = 0; renewals < 50; ++renewals) {
    Hold("a");
    world.RunFor(absl::Seconds(2));
  }
  CHECK(server.store().Get(LeaseResource(), "old", "a") == nullptr);
  Release("a");
  CHECK(AwaitFence("a") == 0);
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

TEST_CASE_METHOD(RunningShard, "rule 8: a run of outages does not keep a crashed shard alive") {
  int outages = 0;
  for (; outages < 20 && IsAvailable(membership->shards()[0].state); ++outages) {
    server.Stop();
    world.RunFor(absl::Seconds(4));
    server.Start();
    world.RunFor(absl::Seconds(10));
  }
  CHECK(outages < 8);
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

TEST_CASE_METHOD(RunningShard, "a fence that keeps failing is a problem, whatever the error") {
  const int code = GENERATE(409, 422, 429, 500);
  Handle failing =
      OnLeaseWrite([&](sim::Fate& fate) { fate.answer = sim::StatusResponse(code, "no"); });
  CHECK(SecondsUntil([&] { return ProblemNames() == Names{"CannotFence"}; }) <= 45);
  CHECK_THAT(membership->WhyNotFenced("a"), Catch::Contains("shards/a"));

  failing.reset();
  SecondsUntil([&] { return LeaseIsFence(); });
  CHECK(ProblemNames().empty());
}

TEST_CASE_METHOD(ReleasedShard, "a fence is taken although each write of the Lease takes 30 s") {
  const Handle slow = OnLeaseWrite([](sim::Fate& fate) { fate.server_delay = absl::Seconds(30); });
  CHECK(AwaitFence("a") < 45);
}

TEST_CASE_METHOD(MembershipRig, "a thousand Leases are written over a few connections") {
  for (int shard = 0; shard < 1000; ++shard) WriteLease(absl::StrCat("s", shard), "", 1);
  int most = 0;
  const Handle counting = network.Intercept(
      [&](sim::Call&, sim::Fate&) { most = std::max(most, network.CountOpen()); });
  Start();
  for (const Shard& shard : membership->shards()) membership->RequestFence(shard.name, "eu");
  world.RunFor(absl::Seconds(1));
  CHECK(process.counters().fences == 1000);
  CHECK(most <= 32);
}

}  // namespace
}  // namespace sharder
