// A deadline ends a request, and no byte of the request leaves after it.

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <optional>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "test/unit/loopback/fixture.h"

namespace sharder {
namespace {

// Tries `attempt` with ever later deadlines until it returns true, because a busy machine needs
// more time to get as far as the stage in question.
void WithEnoughTime(Env& env, const std::function<bool(Instant deadline)>& attempt) {
  for (absl::Duration time = absl::Milliseconds(100); !attempt(env.Now() + time); time *= 2) {
    REQUIRE(time < absl::Minutes(1));
  }
}

// Holds the loop still from when `condition` comes true until `deadline`, as a slow callback would.
// What became ready in the meantime then competes with the request's timer.
class Freeze {
 public:
  Freeze(Env& env, Instant deadline, std::function<bool()> condition)
      : check_(env, [this, &env, deadline, condition = std::move(condition)] {
          if (env.Now() >= deadline) return;
          happened_ = condition();
          if (happened_) {
            absl::SleepFor(deadline - env.Now());
          } else {
            check_.RingAfter(absl::Milliseconds(1));
          }
        }) {
    check_.RingSoon();
  }

  bool happened() const { return happened_; }

 private:
  Alarm check_;
  bool happened_ = false;
};

// With no body, its headers alone would take effect.
HttpRequest Delete(Instant deadline) {
  return {.method = "DELETE", .target = "/object", .deadline = deadline};
}

// The body is more than a peer takes in without reading, and less than a socket holds.
HttpRequest LargePut(Instant deadline = Instant::Future()) {
  return {.method = "PUT", .target = "/", .body = std::string(500'000, 'x'), .deadline = deadline};
}

TEST_CASE_METHOD(LoopFixture, "The deadline ends a request wherever it hangs, and its connection") {
  const auto [script, awaited] = GENERATE(table<std::function<void(Peer&)>, std::string>({
      {[](Peer& peer) { peer.ReadToEnd(); }, "a connection"},
      {[](Peer& peer) {
         if (peer.AcceptTls(certificate)) NeverAnswer(peer);
       },
       "a reply"},
      {[](Peer& peer) {
         if (!peer.AcceptTls(certificate) || !peer.ReadRequest() || !peer.StartChunks()) return;
         while (peer.WriteChunk("drip")) absl::SleepFor(absl::Milliseconds(10));
       },
       "the rest of the reply"},
  }));
  const LoopbackServer server(script);

  WithEnoughTime(loop, [&, awaited = awaited](Instant deadline) {
    const std::string error =
        ErrorOf(Send(EndpointOf(server), {.target = "/", .deadline = deadline}));
    REQUIRE_THAT(error, StartsWith("DEADLINE_EXCEEDED"));
    return absl::EndsWith(error, "timed out waiting for " + awaited);
  });

  RunUntil([&] { return server.closed() == server.accepted(); });
}

TEST_CASE_METHOD(LoopFixture, "A request with no connection by its time to send is never sent") {
  std::atomic<bool> given_up = false;
  const LoopbackServer server([&](Peer& peer) {
    while (!given_up && !peer.HungUp()) absl::SleepFor(absl::Milliseconds(1));
    if (peer.AcceptTls(certificate)) AnswerOk(peer);
  });
  HttpRequest request = Patch();
  request.send_by = loop.Now() + absl::Milliseconds(100);

  const absl::Status error = Send(EndpointOf(server), request).status();
  given_up = true;
  CHECK(absl::IsDeadlineExceeded(error));
  CHECK(WasNeverSent(error));
  RunUntil([&] { return server.closed() == server.accepted(); });
  CHECK(server.requests().empty());
}

TEST_CASE_METHOD(LoopFixture, "A request that was sent in time may have its reply later") {
  const std::string scheme = GENERATE("http", "https");
  WithEnoughTime(loop, [&](Instant send_by) {
    std::atomic<bool> late = false;
    const auto server = Serve(scheme, [&](Peer& peer) {
      if (!peer.ReadRequest()) return;
      while (!late && !peer.HungUp()) absl::SleepFor(absl::Milliseconds(1));
      peer.Reply(200, "ok");
    });
    const Handle timer =
        loop.After(send_by + absl::Milliseconds(50) - loop.Now(), [&] { late = true; });
    HttpRequest request = Patch();
    request.send_by = send_by;
    const Outcome outcome = Send(EndpointOf(server, scheme), request);
    if (WasNeverSent(outcome.status())) return false;
    CHECK(BodyOf(outcome) == "ok");
    return true;
  });
}

TEST_CASE_METHOD(LoopFixture, "A request that may have arrived does not count as never sent") {
  const auto server = Serve("https", [](Peer& peer) { peer.ReadRequest(); });
  const absl::Status error = Send(EndpointOf(server), Patch()).status();
  CHECK(absl::IsUnavailable(error));
  CHECK(!WasNeverSent(error));
}

TEST_CASE_METHOD(LoopFixture, "A process that was frozen past the deadline sends nothing more") {
  const std::string scheme = GENERATE("http", "https");
  const bool pooled = GENERATE(false, true);
  const auto server = Serve(scheme, AnswerOk);
  const auto client = loop.NewHttpClient(
      {.url = server.Url(scheme, GENERATE("127.0.0.1", "api.test")), .ca_pem = authority.cert_pem});
  if (pooled) REQUIRE(Send(*client).ok());

  // The request is accepted in time. The loop then stands still before it can be written.
  Pending pending;
  const Handle start = loop.After(absl::ZeroDuration(), [&] {
    HttpRequest request = Patch();
    request.deadline = loop.Now() + absl::Milliseconds(50);
    pending.handle = client->Send(request, pending.Callback());
    absl::SleepFor(absl::Milliseconds(60));
  });

  CHECK(absl::IsDeadlineExceeded(Await(pending).status()));
  RunUntil([&] { return server.closed() == server.accepted(); });
  CHECK(server.requests().size() == (pooled ? 1 : 0));
}

TEST_CASE_METHOD(LoopFixture, "A connection that opens as the deadline passes carries nothing") {
  const std::string route = GENERATE("http", "https", "proxy");
  CAPTURE(route);

  WithEnoughTime(loop, [&](Instant connecting_by) {
    const Instant deadline = connecting_by + absl::Seconds(1.2);  // TCP tries again after a second.
    const LoopbackPort port;
    port.Clog();
    const Endpoint endpoint{.url = port.Url(route == "http" ? "http" : "https"),
                            .ca_pem = authority.cert_pem,
                            .proxy_url = route == "proxy" ? port.Url("http") : ""};
    Pending pending;
    pending.handle = loop.NewHttpClient(endpoint)->Send(Delete(deadline), pending.Callback());
    const Freeze freeze(loop, deadline, [&] { return loop.Now() >= connecting_by && port.Take(); });

    CHECK(absl::IsDeadlineExceeded(Await(pending).status()));
    const std::unique_ptr<Peer> peer = port.Take();
    if (!freeze.happened() || !peer) return false;
    RunUntil([&] { return peer->HungUp(); });
    CHECK(peer->ReadToEnd().empty());
    return true;
  });
}

TEST_CASE_METHOD(LoopFixture, "A tunnel or handshake that ends too late is followed by nothing") {
  const std::string late_step = GENERATE("handshake", "tunnel", "handshake in a tunnel");
  CAPTURE(late_step);

  WithEnoughTime(loop, [&](Instant deadline) {
    std::atomic<bool> arrived = false;
    std::atomic<bool> frozen = false;
    std::string sent_late;
    const LoopbackServer server([&](Peer& peer) {
      if (late_step != "handshake" && !peer.ReadRequest()) return;
      if (late_step == "handshake in a tunnel") peer.Reply(200, "");
      while (late_step != "tunnel" && peer.Unread() == 0 && !peer.HungUp()) {
        absl::SleepFor(absl::Milliseconds(1));
      }
      arrived = true;
      while (!frozen && !peer.HungUp()) absl::SleepFor(absl::Milliseconds(1));
      if (late_step == "tunnel" ? peer.Reply(200, "") : peer.AcceptTls(certificate)) {
        sent_late = peer.ReadToEnd();
      }
    });
    Endpoint endpoint = EndpointOf(server);
    if (late_step != "handshake") endpoint.proxy_url = server.Url("http");
    Pending pending;
    pending.handle = loop.NewHttpClient(endpoint)->Send(Delete(deadline), pending.Callback());
    const Freeze freeze(loop, deadline, [&] { return frozen = arrived.load(); });

    CHECK(absl::IsDeadlineExceeded(Await(pending).status()));
    if (!freeze.happened()) return false;
    RunUntil([&] { return server.closed() == 1; });
    CHECK(sent_late.empty());
    return true;
  });
}

TEST_CASE_METHOD(LoopFixture, "What the kernel has yet to send at the deadline is dropped") {
  WithEnoughTime(loop, [&](Instant deadline) {
    const LoopbackPort port;

    const std::string error = ErrorOf(Send({.url = port.Url("http")}, LargePut(deadline)));

    if (!absl::EndsWith(error, "timed out waiting for a reply")) return false;
    CHECK_FALSE(port.Take()->ReadRequest());
    return true;
  });
}

// The other process of the next test.
TEST_CASE_METHOD(LoopFixture, "killed sender", "[.]") {
  const char* url = std::getenv("SEND_TO");
  REQUIRE(url != nullptr);
  const Handle request = loop.NewHttpClient({.url = url})->Send(LargePut(), [](const auto&) {});
  const Handle kill = loop.After(absl::Milliseconds(300), [] { (void)std::raise(SIGKILL); });
  loop.Run();
}

TEST_CASE_METHOD(LoopFixture,
                 "What the kernel has yet to send is dropped if the process is killed") {
  WithEnoughTime(loop, [&](Instant /*deadline*/) {
    const LoopbackPort port;
    std::optional<absl::Status> exit;
    const Handle sender =
        loop.Run({.program = "/proc/self/exe",
                  .args = {"killed sender"},
                  .env = {{"SEND_TO", port.Url("http")}}},
                 [&](const absl::StatusOr<std::string>& output) { exit = output.status(); });
    RunUntil([&] { return exit.has_value(); });
    REQUIRE_THAT(exit.value_or(absl::OkStatus()).ToString(), Catch::Contains("ended by signal 9"));

    const std::unique_ptr<Peer> peer = port.Take();
    if (peer != nullptr) CHECK_FALSE(peer->ReadRequest());
    return peer != nullptr;
  });
}

TEST_CASE_METHOD(LoopFixture, "What the kernel has yet to send is dropped if the process freezes") {
  WithEnoughTime(loop, [&](Instant frozen_at) {
    const LoopbackPort port;
    const Instant deadline = frozen_at + absl::Milliseconds(100);
    Pending pending;
    pending.handle =
        loop.NewHttpClient({.url = port.Url("http")})->Send(LargePut(deadline), pending.Callback());
    std::optional<bool> arrived;
    const Handle freeze = loop.After(frozen_at - loop.Now(), [&] {
      const std::unique_ptr<Peer> peer = port.Take();
      if (peer == nullptr || peer->Unread() < 50'000) return;
      // The kernel looks at the time only when it would try again.
      absl::SleepFor(deadline + absl::Seconds(1) - loop.Now());
      arrived = peer->ReadRequest();
    });

    CHECK_FALSE(Await(pending).ok());
    CHECK_FALSE(arrived.value_or(false));
    return arrived.has_value();
  });
}

}  // namespace
}  // namespace sharder
