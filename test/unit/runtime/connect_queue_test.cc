// In a fleet, connections are opened in turns.
#include "sharder/net/connect_queue.h"

#include <functional>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include "absl/time/clock.h"
#include "sharder/net/connection_pool.h"
#include "sharder/net/transport.h"
#include "test/sim/network.h"
#include "test/sim/process.h"
#include "test/unit/loopback/fixture.h"

namespace sharder {
namespace {

using absl::Milliseconds;
using Line = ConnectQueue::Line;

// The real reactor, with a clock for the queue that moves only when a test says so.
struct TurnsRig : LoopFixture {
  void Wait(char name, Line line = Line::kUnproven) {
    places.push_back(turns.Await(line, Instant(), [this, name] { order += name; }));
  }

  void Wait(char name, ConnectionPool& pool) {
    places.push_back(pool.Await([this, name](std::unique_ptr<Connection>) { order += name; }));
  }

  ConnectionPool& NewPool() {
    world.RunFor(absl::Seconds(1));
    return pools.emplace_back(clock, resolver, turns, Endpoint{.url = "http://127.0.0.1"});
  }

  // Lets `time` pass while the loop is busy, and then runs all that is ready.
  const std::string& OrderAfter(absl::Duration time) {
    world.RunFor(time);
    loop.reactor().poll();
    return order;
  }

  sim::World world;
  sim::Network network{world};
  sim::Process clock{network, "sharder"};
  Resolver resolver{loop, dns.address()};
  ConnectQueue turns{clock};
  std::list<ConnectionPool> pools;
  std::vector<Handle> places;
  std::string order;
};

TEST_CASE_METHOD(TurnsRig, "Turns to connect are spaced out, and I/O that is ready goes first") {
  for (const char name : {'a', 'b', 'c'}) Wait(name);
  places[1].reset();

  CHECK(OrderAfter(absl::ZeroDuration()) == "a");
  Wait('d');
  CHECK(OrderAfter(Milliseconds(1)) == "a");
  boost::asio::post(loop.reactor(), [this] { order += '.'; });
  CHECK(OrderAfter(Milliseconds(1)) == "a.c");
  CHECK(OrderAfter(Milliseconds(2)) == "a.cd");

  // Time with nobody in line is not saved up.
  OrderAfter(absl::Minutes(1));
  for (const char name : {'e', 'f'}) Wait(name);
  CHECK(OrderAfter(absl::ZeroDuration()) == "a.cde");
}

TEST_CASE_METHOD(TurnsRig, "A loop that is busy with other work does not starve connecting") {
  for (const char name : {'a', 'b', 'c', 'd', 'e'}) Wait(name);

  CHECK(OrderAfter(Milliseconds(25)) == "abc");
}

TEST_CASE_METHOD(TurnsRig, "A loop that has stood still does not let the whole line go at once") {
  for (int i = 0; i < 1000; ++i) Wait('x');

  CHECK(OrderAfter(absl::Seconds(5)).size() == 16);
}

TEST_CASE_METHOD(TurnsRig, "Pools take turns, and the one that has gone longest without is first") {
  ConnectionPool& control = NewPool();
  ConnectionPool& greedy = NewPool();
  ConnectionPool& modest = NewPool();
  world.RunFor(absl::Seconds(1));
  for (const char name : {'1', '2', '3'}) Wait(name, greedy);
  Wait('m', modest);
  Wait('c', control);

  for (int round = 0; round < 5; ++round) OrderAfter(Milliseconds(2));
  CHECK(order == "c1m23");
}

TEST_CASE_METHOD(TurnsRig, "Neither clusters that work nor those that fail starve the others") {
  for (const char name : {'a', 'b', 'c', 'd', 'e'}) Wait(name, Line::kUnproven);
  for (const char name : {'1', '2', '3'}) Wait(name, Line::kWorking);

  CHECK(OrderAfter(absl::Seconds(1)) == "1a2b3cde");
}

TEST_CASE_METHOD(TurnsRig, "A waiting pool that is seen to work goes ahead for one turn") {
  for (const char name : {'a', 'b', 'c', 'd'}) Wait(name);
  ConnectionPool& pool = NewPool();
  for (const char name : {'1', '2'}) Wait(name, pool);
  pool.MoveTo(Line::kWorking);

  CHECK(OrderAfter(absl::Seconds(1)) == "1abcd2");
}

HttpRequest Asking(const std::string& what) {
  return {.method = "PATCH", .target = "/", .body = what};
}

void DoAsAsked(Peer& peer) {
  while (peer.ReadRequest()) {
    const std::string& what = peer.request().body;
    if (what == "close" || what == "throttle") {
      peer.Reply(what == "close" ? 200 : 429, "ok", "Connection: close\r\n");
    } else if (what == "quiet" || what == "events" || what == "tear") {
      peer.StartChunks();
      if (what == "tear") return;
      while (what == "events" && peer.WriteChunk("event")) absl::SleepFor(Milliseconds(10));
    } else if (what != "hang") {
      peer.Reply(200, "ok");
    }
  }
}

// A client of a fleet, with one idle connection. It gets no further turn until the clock moves.
struct NoTurnRig : TurnsRig {
  NoTurnRig() {
    Endpoint endpoint = EndpointOf(server);
    endpoint.of_fleet = true;
    client = NewTransport(loop, resolver, turns, endpoint);
    REQUIRE(BodyOf(Send(*client)) == "ok");
  }

  // Whether a request that needs a turn gets it before three failing clusters have had theirs.
  bool GoesAhead() {
    for (const char name : {'a', 'b', 'c'}) Wait(name);
    const Handle next = client->Send(Patch(), [](const Outcome&) {});
    for (int round = 0; round < 3; ++round) OrderAfter(Milliseconds(2));
    return order != "abc";
  }

  const LoopbackServer server = Serve("https", DoAsAsked);
  std::unique_ptr<HttpClient> client;
};

TEST_CASE_METHOD(NoTurnRig, "The control cluster needs no turn to connect") {
  CHECK(BodyOf(Send(*NewTransport(loop, resolver, turns, EndpointOf(server)))) == "ok");
}

TEST_CASE_METHOD(NoTurnRig, "Requests that wait for a turn take a connection that becomes idle") {
  std::list<Pending> burst(5);
  for (Pending& pending : burst) pending.handle = client->Send(Patch(), pending.Callback());

  for (Pending& pending : burst) REQUIRE(BodyOf(Await(pending)) == "ok");
  CHECK(server.accepted() == 1);
  // Or else the wait would be taken for a queue in the server.
  CHECK(burst.front().outcome->value().connecting == absl::ZeroDuration());
  CHECK(burst.back().outcome->value().connecting > absl::ZeroDuration());
}

TEST_CASE_METHOD(NoTurnRig, "A write that waits for a turn does not get a closed connection") {
  Pending closing;
  closing.handle = client->Send(Asking("close"), closing.Callback());
  Pending next;
  next.handle = client->Send(Patch(), next.Callback());
  REQUIRE(BodyOf(Await(closing)) == "ok");
  world.RunFor(Milliseconds(2));

  CHECK(BodyOf(Await(next)) == "ok");
  CHECK(server.accepted() == 2);
}

TEST_CASE_METHOD(NoTurnRig, "After its turn, a cluster goes ahead again if its request succeeds") {
  const std::string body = GENERATE("close", "throttle");
  REQUIRE(Send(*client, Asking("close")).ok());
  world.RunFor(Milliseconds(2));
  REQUIRE(Send(*client, Asking(body)).ok());

  CHECK(GoesAhead() == (body == "close"));
}

TEST_CASE_METHOD(NoTurnRig, "A cluster whose connection breaks waits for a turn with the failing") {
  REQUIRE(!Send(*client, Asking("tear")).ok());

  CHECK(!GoesAhead());
}

TEST_CASE_METHOD(NoTurnRig, "A watch's event makes up for a turn that was wasted") {
  int events = 0;
  const Handle watch = client->Stream(
      Asking("events"), [&](absl::string_view) { ++events; }, [](const Outcome&) {});
  RunUntil([&] { return events > 0; });
  const Handle hung = client->Send(Asking("hang"), [](const Outcome&) {});
  OrderAfter(Milliseconds(2));
  RunUntil([&, before = events] { return events > before; });

  CHECK(GoesAhead());
}

TEST_CASE_METHOD(NoTurnRig,
                 "Quiet watches all get a turn beside clusters that never stop failing") {
  std::function<void()> fail = [&] {
    places.push_back(turns.Await(Line::kUnproven, Instant::Past(), fail));
  };
  fail();
  std::list<Handle> watches(4);
  for (Handle& watch : watches) {
    watch = client->Stream(
        Asking("quiet"), [](absl::string_view) {}, [](const Outcome&) {});
  }

  RunUntil([&] {
    OrderAfter(Milliseconds(2));
    return server.requests().size() == 1 + watches.size();
  });
  CHECK(server.accepted() == 4);
}

TEST_CASE_METHOD(NoTurnRig, "A request whose turn does not come in time says so, and is not sent") {
  const Handle hung = client->Send(Asking("hang"), [](const Outcome&) {});
  HttpRequest late = Patch();
  late.send_by = loop.Now() + absl::Seconds(1);

  const Outcome outcome = Send(*client, late);
  CHECK_THAT(ErrorOf(outcome), Contains("timed out waiting for a turn to connect"));
  CHECK(WasNeverSent(outcome.status()));

  world.RunFor(Milliseconds(2));
  CHECK(BodyOf(Send(*client)) == "ok");
  for (const Received& request : server.requests()) CHECK(request.body != late.body);
}

TEST_CASE_METHOD(NoTurnRig, "A watch that has waited for its turn still gets its whole time") {
  const HttpRequest silent = Asking("hang");
  const Handle hung = client->Send(silent, [](const Outcome&) {});
  HttpRequest request = silent;
  request.deadline = loop.Now() + absl::Seconds(2);
  Pending watch;
  watch.handle = client->Stream(
      request, [](absl::string_view) {}, watch.Callback());
  const Handle turn = loop.After(Milliseconds(500), [this] { world.RunFor(Milliseconds(2)); });

  CHECK(absl::IsDeadlineExceeded(Await(watch).status()));
  CHECK(loop.Now() >= request.deadline + Milliseconds(500));
}

}  // namespace
}  // namespace sharder
