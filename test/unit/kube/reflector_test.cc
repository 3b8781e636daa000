#include "sharder/kube/reflector.h"

#include <set>

#include "test/unit/kube/connected.h"

namespace sharder {
namespace {

struct Reflecting : Connected {
  using State = Reflector::State;
  using Names = std::set<std::string>;

  void Start() {
    reflector = Reflector::Start(
        *client, config_maps,
        {.on_update = [this](const Object& object) { names.insert(object.meta.name); },
         .on_remove = [this](const std::string&, const std::string& name) { names.erase(name); },
         .on_status = [this] { statuses += reflector->status().ok() ? "+" : "-"; }});
  }
  void StartAndSync() {
    Start();
    world.RunFor(absl::Seconds(1));
    REQUIRE(reflector->status().ok());
  }
  // How long it takes to get to `state`.
  absl::Duration Reach(State state) {
    const absl::Duration start = world.now();
    REQUIRE(world.RunUntil([&] { return reflector->state() == state; }, absl::Seconds(6)));
    return world.now() - start;
  }
  int lists() const { return server.CountRequests("list", "configmaps"); }

  Names names;
  std::string statuses;
  std::unique_ptr<Reflector> reflector;
};

TEST_CASE_METHOD(Reflecting, "a list that fails is followed by a backoff, a list and a watch") {
  Handle fault = Answer(sim::StatusResponse(403));
  Start();
  CHECK(reflector->state() == State::kListing);
  Reach(State::kBackingOff);
  CHECK(HttpCodeOf(reflector->status()) == 403);
  fault.reset();
  Reach(State::kListing);
  CHECK_FALSE(reflector->status().ok());
  Reach(State::kWatching);
  CHECK(reflector->status().ok());
}

TEST_CASE_METHOD(Reflecting, "cuts cost no list, and leave the status as it is") {
  StartAndSync();
  for (int cuts = 0; cuts < 100; ++cuts) {
    network.Break();
    world.RunFor(absl::Seconds(3));
  }
  CHECK(lists() == 1);
  CHECK(statuses == "+");
}

TEST_CASE_METHOD(Reflecting, "the status is not OK from a failed connect until the watch works") {
  StartAndSync();
  network.Listen(server.url(), nullptr);
  network.Break();
  world.RunFor(absl::Milliseconds(500));
  CHECK(statuses == "+-");
  SECTION("by resuming") {
    Create("a");
    network.Listen(server.url(), &server);
    world.RunFor(absl::Seconds(1));
    CHECK(lists() == 1);
  }
  SECTION("or by a list that is asked for") {
    network.Listen(server.url(), &server);
    reflector->Relist();
    world.RunFor(absl::Milliseconds(10));
    CHECK(lists() == 2);
  }
  CHECK(statuses == "+-+");
}

TEST_CASE_METHOD(Reflecting, "a periodic list finds what the watch has lost") {
  const Handle lossy = network.Intercept(
      [](sim::Call&, sim::Fate& fate) { fate.on_data = [](std::string& data) { data.clear(); }; });
  Start();
  reflector->RelistEvery(absl::Seconds(40));
  world.RunFor(absl::Seconds(1));
  Create("a");
  world.RunFor(absl::Seconds(39));
  CHECK(names == Names{"a"});
  CHECK(lists() == 2);
}

TEST_CASE_METHOD(Reflecting, "asking for a list ends the watch, and joins a list under way") {
  StartAndSync();
  reflector->Relist();
  CHECK(reflector->state() == State::kListing);
  reflector->Relist();
  Reach(State::kWatching);
  world.RunFor(absl::Seconds(1));
  CHECK(lists() == 2);
  CHECK(network.CountOpen() == 1);
}

TEST_CASE_METHOD(Reflecting, "an object that appears between the list and the watch is seen") {
  const Handle gap = network.Intercept([this](sim::Call& call, sim::Fate&) {
    if (call.is_watch()) Create("late");
  });
  StartAndSync();
  CHECK(names == Names{"late"});
  CHECK(lists() == 1);
}

TEST_CASE_METHOD(Reflecting, "what happened during an outage is reported after it") {
  Create("stays");
  Create("goes");
  server.LimitPages(1);
  StartAndSync();

  server.Stop();
  Delete("goes");
  Create("comes");
  world.RunFor(absl::Minutes(10));
  CHECK(reflector->synced());
  CHECK_FALSE(reflector->status().ok());

  server.Start();
  world.RunFor(absl::Seconds(6));
  CHECK(reflector->status().ok());
  CHECK(names == Names{"comes", "stays"});
}

TEST_CASE_METHOD(Reflecting, "a watch that always fails leads to fresh lists, with backoff") {
  sim::Fate doom{.reply_delay = absl::InfiniteDuration()};
  if (const int code = GENERATE(0, 200, 403, 410, 500))
    doom = {.answer = HttpResponse{.code = code}};
  Handle fault = network.Intercept([&](sim::Call& call, sim::Fate& fate) {
    if (call.is_watch()) fate = doom;
  });
  Start();
  REQUIRE(world.RunUntil([this] { return !reflector->watch_status().ok(); }, absl::Minutes(2)));
  world.RunFor(absl::Seconds(1));
  statuses.clear();
  for (int second = 0; second < 60; ++second) {
    world.RunFor(absl::Seconds(1));
    CHECK(process.Now() - reflector->listed_at() <= absl::Seconds(5));
  }
  CHECK(lists() <= 25);
  CHECK_THAT(statuses, !Catch::Contains("-"));

  fault.reset();
  world.RunFor(absl::Seconds(8));
  CHECK(reflector->watch_status().ok());
  const int before = lists();
  world.RunFor(absl::Minutes(5));
  CHECK(lists() == before);
}

TEST_CASE_METHOD(Reflecting, "Retry-After is honoured, even when asked to list again") {
  const Handle fault = Answer(HttpResponse{.code = 429, .retry_after = absl::Seconds(30)});
  Start();
  world.RunFor(absl::Seconds(10));
  reflector->Relist();
  world.RunFor(absl::Seconds(19));
  CHECK(sent.size() == 1);
  CHECK_FALSE(reflector->synced());
  world.RunFor(absl::Seconds(2));
  CHECK(sent.size() == 2);
}

TEST_CASE_METHOD(Reflecting, "listing again finds what a silent watch has missed") {
  StartAndSync();
  network.Silence();
  Create("a");
  const Instant asked = process.Now();
  reflector->Relist();
  CHECK(reflector->status().ok());
  CHECK(reflector->listed_at() < asked);
  world.RunFor(absl::Seconds(1));
  CHECK(names == Names{"a"});
  CHECK(reflector->listed_at() == asked);
}

}  // namespace
}  // namespace sharder
