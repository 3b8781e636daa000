// No endpoint delays another, wherever it hangs and however much it sends.

#include <algorithm>
#include <list>

#include "absl/strings/str_cat.h"
#include "test/unit/loopback/fixture.h"

namespace sharder {
namespace {

TEST_CASE_METHOD(LoopFixture, "Lookups that hang delay no other, and take no thread") {
  const bool of_fleet = GENERATE(false, true);
  const auto server = Serve("http", AnswerOk);
  const auto client = loop.NewHttpClient({.url = server.Url("http", "api.test")});
  REQUIRE(BodyOf(Send(*client)) == "ok");
  const auto threads = CountEntries("/proc/self/task");

  std::list<Pending> hung;
  for (int i = 0; i < 20; ++i) {
    Pending& pending = hung.emplace_back();
    pending.handle =
        loop.NewHttpClient(
                {.url = server.Url("http", absl::StrCat("hung", i, ".test")), .of_fleet = of_fleet})
            ->Send({.target = "/"}, pending.Callback());
  }
  RunUntil([&] { return dns.ignored() >= 20; });
  CHECK(CountEntries("/proc/self/task") <= threads);

  CHECK(BodyOf(Send({.url = server.Url("http", "other.test"), .of_fleet = of_fleet})) == "ok");
  for (const Pending& pending : hung) CHECK_FALSE(pending.outcome);
}

TEST_CASE_METHOD(LoopFixture, "Handshakes and replies that hang delay no other request") {
  const bool of_fleet = GENERATE(false, true);
  const LoopbackPort mute;
  const auto silent = Serve("https", NeverAnswer);
  const auto calm = Serve("https", AnswerOk);
  std::list<Pending> hung;
  for (Endpoint endpoint : {Endpoint{.url = mute.Url("https")}, EndpointOf(silent)}) {
    endpoint.of_fleet = of_fleet;
    const auto client = loop.NewHttpClient(endpoint);
    for (int i = 0; i < 50; ++i) {
      Pending& pending = hung.emplace_back();
      pending.handle = client->Send(Patch(), pending.Callback());
    }
  }
  RunUntil([&] { return silent.requests().size() == 50; });

  Endpoint endpoint = EndpointOf(calm);
  endpoint.of_fleet = of_fleet;
  CHECK(BodyOf(Send(endpoint)) == "ok");
  CHECK(std::none_of(hung.begin(), hung.end(), [](auto& p) { return p.outcome.has_value(); }));
}

TEST_CASE_METHOD(LoopFixture, "A flood on one stream holds up no other request") {
  const auto flood = Serve("https", [](Peer& peer) {
    peer.ReadRequest();
    peer.StartChunks();
    while (peer.WriteChunk(std::string(10'000, 'x'))) {
    }
  });
  const auto calm = Serve("https", AnswerOk);
  size_t flooded = 0;
  Pending stream;
  stream.handle = loop.NewHttpClient(EndpointOf(flood))
                      ->Stream(
                          {.target = "/"},
                          [&](absl::string_view piece) {
                            flooded += piece.size();
                            if (calm.closed() == 1) stream.handle.reset();
                          },
                          stream.Callback());
  RunUntil([&] { return flooded > 2'000'000; });

  CHECK(BodyOf(Send(EndpointOf(calm))) == "ok");

  RunUntil([&] { return flood.closed() == 1; });
  CHECK_FALSE(stream.outcome);
}

}  // namespace
}  // namespace sharder
