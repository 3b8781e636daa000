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
         .on_remove = [this](const std::string&, const std::string& name) { names.erase(name); }});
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
  std::unique_ptr<Reflector> reflector;
};

TEST_CASE_METHOD(Reflecting, "a list that fails is followed by a backoff, a list and a watch") {
  Handle fault = Answer(sim::StatusResponse(500));
  Start();
  CHECK(reflector->state() == State::kListing);
  Reach(State::kBackingOff);
  CHECK(HttpCodeOf(reflector->status()) == 500);
  fault.reset();
  Reach(State::kListing);
  CHECK_FALSE(reflector->status().ok());
  Reach(State::kWatching);
  CHECK(reflector->status().ok());
}

TEST_CASE_METHOD(Reflecting, "only a watch that has lasted resets the backoff") {
  const auto backoff_after_watching_for = [this](absl::Duration time) {
    Reach(State::kWatching);
    world.RunFor(time);
    server.Stop();
    Reach(State::kBackingOff);
    server.Start();
    return Reach(State::kListing);
  };
  Start();
  for (int i = 0; i < 3; ++i) backoff_after_watching_for(absl::Seconds(1));
  CHECK(backoff_after_watching_for(absl::Seconds(9)) > absl::Seconds(1));
  CHECK(backoff_after_watching_for(absl::Seconds(10)) <= absl::Milliseconds(200));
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
  const HttpResponse answer = GENERATE(HttpResponse{.code = 200}, sim::StatusResponse(410));
  const Handle fault = network.Intercept([&](sim::Call& call, sim::Fate& fate) {
    if (call.is_watch()) fate.answer = answer;
  });
  Start();
  world.RunFor(absl::Seconds(54));
  Create("a");
  world.RunFor(absl::Seconds(6));
  CHECK(names == Names{"a"});
  CHECK(lists() <= 21);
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
