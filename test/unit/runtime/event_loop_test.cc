#include <sys/resource.h>

#include <csignal>
#include <thread>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include "sharder/net/reactor.h"
#include "test/unit/loopback/fixture.h"

namespace sharder {
namespace {

TEST_CASE_METHOD(LoopFixture, "Timers run by due time, then in order, and never early") {
  std::string order;
  const Instant start = loop.Now();
  const Handle late = loop.After(absl::Milliseconds(20), [&] {
    CHECK(loop.Now() - start >= absl::Milliseconds(20));
    loop.Quit();
  });
  const Handle never = loop.After(absl::InfiniteDuration(), [&] { order += "!"; });
  const Handle first = loop.After(absl::ZeroDuration(), [&] { order += "a"; });
  const Handle second = loop.After(-absl::InfiniteDuration(), [&] { order += "b"; });
  CHECK(order.empty());

  loop.Run();
  RunUntil([&] { return order == "ab"; });
}

TEST_CASE_METHOD(LoopFixture, "A timer may cancel itself, and another that is already due") {
  Handle first;
  Handle second;
  bool rang = false;
  first = loop.After(absl::ZeroDuration(), [&] {
    first.reset();
    second.reset();
    rang = true;
  });
  second = loop.After(absl::ZeroDuration(), [] { FAIL_CHECK("it was cancelled"); });

  RunUntil([&] { return rang; });
}

TEST_CASE_METHOD(LoopFixture, "A timer that keeps setting itself does not starve I/O") {
  Alarm spinner(loop, [&] { spinner.RingSoon(); });
  spinner.RingSoon();
  const auto server = Serve("http", AnswerOk);

  CHECK(BodyOf(Send(EndpointOf(server, "http"))) == "ok");
}

TEST_CASE_METHOD(LoopFixture, "Costly timers that are always due leave I/O most of the time") {
  constexpr int kHandlers = 1000;
  int rings = 0;
  Alarm hog(loop, [&] {
    ++rings;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    hog.RingSoon();
  });
  hog.RingSoon();
  int handled = 0;
  for (int i = 0; i < kHandlers; ++i) boost::asio::post(Reactor(), [&] { ++handled; });

  RunUntil([&] { return handled == kHandlers; });
  CHECK(rings < kHandlers / 2);
}

TEST_CASE_METHOD(LoopFixture, "Other threads post in order, and can make the loop quit") {
  constexpr int kPosts = 2000;
  std::vector<int> next(4);
  int out_of_order = 0;
  std::thread conductor([&] {
    std::vector<std::thread> posters;
    posters.reserve(next.size());
    for (int& expected : next) {
      posters.emplace_back([&] {
        for (int i = 0; i < kPosts; ++i) loop.Post([&, i] { out_of_order += expected++ != i; });
      });
    }
    for (std::thread& poster : posters) poster.join();
    loop.Post([&] { loop.Quit(); });
  });

  loop.Run();
  conductor.join();

  CHECK(next == std::vector<int>(4, kPosts));
  CHECK(out_of_order == 0);
}

TEST_CASE_METHOD(LoopFixture, "Each stop signal calls back") {
  int stops = 0;
  const Handle signals = loop.OnStopSignal([&] { ++stops; });

  std::raise(SIGTERM);
  RunUntil([&] { return stops == 1; });
  std::raise(SIGINT);
  RunUntil([&] { return stops == 2; });
}

TEST_CASE("A loop raises the limit on descriptors") {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = 256;
  REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);

  const LoopFixture fixture;

  getrlimit(RLIMIT_NOFILE, &limit);
  CHECK(limit.rlim_cur == std::min<rlim_t>(limit.rlim_max, 1 << 20));
}

}  // namespace
}  // namespace sharder
