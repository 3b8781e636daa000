#include "sharder/kube/election.h"

#include "sharder/protocol/lease.h"
#include "test/unit/kube/connected.h"

namespace sharder {
namespace {

struct Candidate {
  Candidate(Connected& cluster, const std::string& name, sim::ClockSkew skew = {})
      : process(cluster.network, name, skew),
        client(ApiClient::Create(process, {.endpoint = {cluster.server.url()}})),
        election(Election::Start(*client, {"sharding-system", "sharder"}, name, [this] {
          if (leading() != (terms.size() % 2 == 1)) terms += leading() ? "+" : "-";
        })) {}

  bool leading() const { return election->leading(); }

  sim::Process process;
  std::shared_ptr<ApiClient> client;
  std::string terms;  // What was announced: "+" for winning and "-" for losing.
  std::unique_ptr<Election> election;
};

struct Electing : Connected {
  using State = Election::State;
  using States = std::vector<State>;

  Electing() {
    TimeUntilLeading(a);
    b.emplace(*this, "b", sim::ClockSkew{.offset = absl::Hours(5)});
    world.RunFor(absl::Seconds(60));
  }

  absl::Duration TimeUntilLeading(const Candidate& candidate) {
    const absl::Duration start = world.now();
    REQUIRE(world.RunUntil([&] { return candidate.leading(); }));
    return world.now() - start;
  }
  sim::ObjectPtr lease() {
    return server.store().Get(LeaseResource(), "sharding-system", "sharder");
  }
  void PatchLease(absl::string_view patch) {
    REQUIRE(server.store().Patch(LeaseResource(), "sharding-system", "sharder", patch).ok());
  }
  void Resign(Candidate& candidate) {
    bool done = false;
    candidate.election->Resign([&] { done = true; });
    CHECK_FALSE(candidate.leading());
    CHECK_FALSE(done);
    REQUIRE(world.RunUntil([&] { return done; }, absl::Seconds(4)));
  }

  // The states that `candidate` passes through, from the present one until it comes to `last`.
  States StatesUntil(const Candidate& candidate, State last) {
    States states = {candidate.election->state()};
    REQUIRE(world.RunUntil([&] {
      if (states.back() != candidate.election->state())
        states.push_back(candidate.election->state());
      return states.size() > 1 && states.back() == last;
    }));
    return states;
  }
  // Has the server refuse the next write with `code`.
  Handle RefuseOneWrite(int code) {
    return network.Intercept([code](sim::Call& call, sim::Fate& fate) mutable {
      if (call.is_write() && code != 0) fate.answer = sim::StatusResponse(std::exchange(code, 0));
    });
  }

  Candidate a{*this, "a"};
  std::optional<Candidate> b;
};

TEST_CASE_METHOD(Electing, "a leader keeps its Lease, whatever the standby's wall clock says") {
  CHECK(a.terms == "+");
  CHECK(b->terms.empty());
  CHECK(b->election->reached());
  CHECK(b->election->leader() == "a");
  CHECK(ParseLease(lease()->whole()).spec.duration == absl::Seconds(15));
}

TEST_CASE_METHOD(Electing, "a standby's round only reads, and a leader's only renews") {
  StatesUntil(*b, State::kWaiting);
  CHECK(StatesUntil(*b, State::kWaiting) ==
        States{State::kWaiting, State::kReading, State::kWaiting});
  StatesUntil(a, State::kWaiting);
  CHECK(StatesUntil(a, State::kWaiting) ==
        States{State::kWaiting, State::kRenewing, State::kWaiting});
}

TEST_CASE_METHOD(Electing, "a renewal that finds the Lease changed or gone reads and claims it") {
  StatesUntil(a, State::kWaiting);
  const Handle fault = RefuseOneWrite(GENERATE(404, 409));
  CHECK(StatesUntil(a, State::kWaiting) == States{State::kWaiting, State::kRenewing,
                                                  State::kReading, State::kClaiming,
                                                  State::kWaiting});
  CHECK(a.terms == "+");
}

TEST_CASE_METHOD(Electing, "a release that conflicts is tried again") {
  const Handle fault = RefuseOneWrite(409);
  a.election->Resign([] {});
  CHECK(StatesUntil(a, State::kResigned) == States{State::kReadingToRelease, State::kReleasing,
                                                   State::kReadingToRelease, State::kReleasing,
                                                   State::kResigned});
  CHECK(ParseLease(lease()->whole()).spec.holder.empty());
}

TEST_CASE_METHOD(Electing, "a standby follows a leader that resigns within 1.6 s") {
  world.RunFor(absl::Milliseconds(GENERATE(range(0, 2000, 250))));
  Resign(a);
  CHECK(TimeUntilLeading(*b) < absl::Seconds(1.6));
  CHECK(ParseLease(lease()->whole()).spec.transitions == 1);
  world.RunFor(absl::Minutes(1));
  CHECK(a.terms == "+-");
}

TEST_CASE_METHOD(Electing, "a standby follows a leader that crashes within 17 s") {
  world.RunFor(absl::Milliseconds(GENERATE(range(0, 2000, 250))));
  a.process.Crash();
  const absl::Duration gap = TimeUntilLeading(*b);
  CHECK(gap > absl::Seconds(12.9));
  CHECK(gap < absl::Seconds(17));
}

TEST_CASE_METHOD(Electing, "a frozen leader knows that it has lost before any timer runs") {
  a.process.Pause();
  TimeUntilLeading(*b);
  CHECK_FALSE(a.leading());
  a.process.Resume();
  world.RunFor(absl::Minutes(1));
  CHECK(a.terms == "+-");
  CHECK(a.election->leader() == "b");
}

TEST_CASE_METHOD(Electing, "a leader that is cut off steps down, and campaigns again later") {
  Handle partition = network.Partition("a", "");
  world.RunFor(absl::Seconds(10.1));
  CHECK(a.terms == "+-");
  CHECK_FALSE(b->leading());
  TimeUntilLeading(*b);
  partition.reset();
  Resign(*b);
  TimeUntilLeading(a);
}

TEST_CASE_METHOD(Electing, "a renewal whose reply is lost does not cost the leadership") {
  int losses = 1;
  const Handle fault = network.Intercept([&](sim::Call& call, sim::Fate& fate) {
    if (call.is_write() && losses-- > 0) fate.reply_delay = absl::InfiniteDuration();
  });
  world.RunFor(absl::Minutes(1));
  CHECK(a.terms == "+");
}

TEST_CASE_METHOD(Electing, "renewals keep what others have put on the Lease") {
  PatchLease(R"({"metadata": {"labels": {"team": "platform"}}})");
  world.RunFor(absl::Minutes(1));
  CHECK(lease()->label("team") == "platform");
  CHECK(a.terms == "+");
}

TEST_CASE_METHOD(Electing, "another's Lease is honoured for the duration that it states") {
  b.reset();
  PatchLease(R"({"spec": {"holderIdentity": "original", "leaseDurationSeconds": 60}})");
  world.RunFor(absl::Seconds(2.1));
  CHECK(a.terms == "+-");
  CHECK(TimeUntilLeading(a) > absl::Seconds(57));
}

TEST_CASE_METHOD(Electing, "resigning ends in time with no server, and spares another's Lease") {
  Resign(*b);
  CHECK(b->election->state() == State::kResigned);
  CHECK(ParseLease(lease()->whole()).spec.holder == "a");
  const Handle partition = network.Partition("", "");
  Resign(a);
  CHECK(a.election->state() == State::kResigned);
}

}  // namespace
}  // namespace sharder
