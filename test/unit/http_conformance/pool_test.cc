// Connections are shared and freed, and a write is sent at most once.

#include <algorithm>
#include <list>
#include <memory>

#include "absl/time/clock.h"
#include "test/unit/loopback/fixture.h"

namespace sharder {
namespace {

TEST_CASE_METHOD(LoopFixture, "Requests in turn share a connection, and requests at once do not") {
  const std::string scheme = GENERATE("http", "https");
  const auto server = Serve(scheme, AnswerOk);
  auto client = loop.NewHttpClient(EndpointOf(server, scheme));

  int left = 20;
  Handle request;
  HttpCallback next = [&](const Outcome& reply) {
    CHECK(BodyOf(reply) == "ok");
    if (--left > 0) request = client->Send(Patch(), next);
  };
  request = client->Send(Patch(), next);
  RunUntil([&] { return left == 0; });
  CHECK(server.accepted() == 1);

  std::list<Pending> burst(5);
  for (Pending& pending : burst) pending.handle = client->Send(Patch(), pending.Callback());
  for (Pending& pending : burst) CHECK(BodyOf(Await(pending)) == "ok");
  CHECK(server.accepted() == 5);

  burst.clear();
  request.reset();
  client.reset();
  RunUntil([&] { return server.closed() == 5; });
}

TEST_CASE_METHOD(LoopFixture, "A reply says how long its connection took to open") {
  constexpr absl::Duration kHandshakeDelay = absl::Milliseconds(30);
  const LoopbackServer server([&](Peer& peer) {
    absl::SleepFor(kHandshakeDelay);
    if (peer.AcceptTls(certificate)) AnswerOk(peer);
  });
  const auto client = loop.NewHttpClient(EndpointOf(server));

  CHECK(Send(*client).value().connecting >= kHandshakeDelay);
  CHECK(Send(*client).value().connecting == absl::ZeroDuration());
}

// The fleet's connections stay open, however long a test takes.
struct FleetFixture : LoopFixture {
  FleetFixture() {
    for (Pending& watch : watches) watch.handle = fleet->Send({.target = "/"}, watch.Callback());
  }

  const LoopbackPort silent;
  const std::unique_ptr<HttpClient> fleet = loop.NewHttpClient({.url = silent.Url("http")});
  std::list<Pending> watches = std::list<Pending>(320);
};

TEST_CASE_METHOD(FleetFixture, "With connections as many as in a fleet, a client keeps one spare") {
  const auto server = Serve("http", AnswerOk);
  const auto client = loop.NewHttpClient(EndpointOf(server, "http"));
  std::list<Pending> burst(20);
  for (Pending& pending : burst) pending.handle = client->Send(Patch(), pending.Callback());
  RunUntil([&] {
    return std::all_of(burst.begin(), burst.end(), [](auto& p) { return p.outcome.has_value(); });
  });

  // Without the rule, the last one would be closed along with the others.
  RunUntil([&] { return server.closed() >= 19; });
  CHECK(BodyOf(Send(*client, Patch())) == "ok");
  CHECK(server.accepted() == 20);
}

TEST_CASE_METHOD(FleetFixture, "In a fleet, a watch that is renewed does not cost the spare") {
  const auto server = Serve("http", AnswerOk);
  const auto client = loop.NewHttpClient(EndpointOf(server, "http"));
  const auto other_server = Serve("http", AnswerOk);
  const auto other = loop.NewHttpClient(EndpointOf(other_server, "http"));
  const auto send_two = [this](HttpClient& to) {
    std::list<Pending> both(2);
    for (Pending& pending : both) pending.handle = to.Send(Patch(), pending.Callback());
    for (Pending& pending : both) CHECK(BodyOf(Await(pending)) == "ok");
  };

  send_two(*client);
  client->Send(Patch(), [](const Outcome&) {}).reset();  // It takes one of the two for good.
  // The other client's second spare expires later than the remaining one would have.
  send_two(*other);
  RunUntil([&] { return other_server.closed() == 1; });
  CHECK(BodyOf(Send(*client, Patch())) == "ok");
  CHECK(server.accepted() == 2);
}

TEST_CASE_METHOD(LoopFixture, "A write does not go to a connection that the server has closed") {
  const std::string scheme = GENERATE("http", "https");
  const std::string headers = GENERATE("", "Connection: close\r\n");
  const auto server = Serve(scheme, [&](Peer& peer) {
    peer.ReadRequest();
    peer.Reply(200, "ok", headers);
  });
  const auto client = loop.NewHttpClient(EndpointOf(server, scheme));

  for (int i = 1; i <= 10; ++i) {
    CHECK(BodyOf(Send(*client, Patch())) == "ok");
    RunUntil([&] { return server.closed() == i; });
  }
  CHECK(server.requests().size() == 10);
}

TEST_CASE_METHOD(LoopFixture,
                 "When the server reads a request and hangs up, only a GET is resent") {
  const std::string scheme = GENERATE("http", "https");
  const auto server = Serve(scheme, [](Peer& peer) {
    peer.ReadRequest();
    peer.Reply(200, "ok");
    peer.ReadRequest();
  });
  Endpoint endpoint = EndpointOf(server, scheme);
  endpoint.of_fleet = GENERATE(false, true);
  const auto client = loop.NewHttpClient(endpoint);
  REQUIRE(Send(*client).ok());

  CHECK(BodyOf(Send(*client)) == "ok");
  CHECK(server.requests().size() == 3);

  CHECK_THAT(ErrorOf(Send(*client, Patch())), Contains("the server closed the connection"));
  CHECK(server.requests().size() == 4);
  CHECK(server.accepted() == 2);
}

TEST_CASE_METHOD(LoopFixture, "Requests cancelled at every stage leave no callback and no socket") {
  const bool proxied = GENERATE(false, true);
  const auto server = Serve(proxied ? "http" : "https", NeverAnswer);
  Endpoint endpoint = EndpointOf(server);
  endpoint.of_fleet = GENERATE(false, true);
  if (proxied) endpoint.proxy_url = server.Url("http");
  const auto client = loop.NewHttpClient(endpoint);
  const auto descriptors = CountEntries("/proc/self/fd");

  for (int turns = 0; turns < 60; ++turns) {
    Handle request = client->Send(Patch(), [](const Outcome&) { FAIL_CHECK("called back"); });
    for (int turn = 0; turn < turns; ++turn) {
      const Handle pause = loop.After(absl::Microseconds(turn), [this] { loop.Quit(); });
      loop.Run();
    }
  }

  RunUntil([&] { return CountEntries("/proc/self/fd") == descriptors; });
  CHECK(server.accepted() > 0);
}

}  // namespace
}  // namespace sharder
