#include "sharder/kube/watch.h"

#include "test/unit/kube/connected.h"

namespace sharder {
namespace {

struct Watching : Connected {
  void Start() {
    auto on_change = [this](Change change, const Object& object) {
      absl::StrAppend(&changes, change == Change::kUpdated ? "+" : "-", object.meta.name);
      if (stop_at_first_change) watch.reset();
    };
    auto on_failure = [this](absl::Status error) {
      watch.reset();
      failure = std::move(error);
    };
    watch = Watch::Start(*client, config_maps, from, {on_change, on_failure});
  }
  absl::Status AwaitFailure() {
    REQUIRE(world.RunUntil([this] { return !failure.ok(); }));
    return failure;
  }
  // Has the server's first event replaced by `data`.
  Handle Replace(const std::string& data) {
    Create("a");
    return network.Intercept([data](sim::Call&, sim::Fate& fate) {
      fate.on_data = [data](std::string& original) { original = data; };
    });
  }
  using Restarts = std::map<std::string, int>;
  Restarts restarts() { return process.counters().watch_restarts; }

  const std::string from = absl::StrCat(server.store().version());
  bool stop_at_first_change = false;
  std::string changes;
  absl::Status failure;
  std::unique_ptr<Watch> watch;
};

TEST_CASE_METHOD(Watching, "a watch reports each change once, over many connections") {
  Start();
  Create("a");
  world.RunFor(absl::Minutes(10));
  Delete("a");
  server.EndWatches();
  Create("b");
  world.RunFor(absl::Seconds(1));
  CHECK(changes == "+a-a+b");
  CHECK(sent.size() >= 8);
  CHECK(restarts().empty());
}

TEST_CASE_METHOD(Watching, "a resource that stays quiet is watched on") {
  Start();
  world.RunFor(absl::Hours(1));
  REQUIRE(failure.ok());
  CHECK(process.Now() - watch->last_heard() <= absl::Seconds(76));
}

TEST_CASE_METHOD(Watching, "bookmarks carry a watch past a compaction") {
  watch = Watch::Start(*client, {.resource = sim::ConfigMapResource(), .label_selector = "a=b"},
                       from, {nullptr, [this](absl::Status error) { failure = std::move(error); }});
  world.RunFor(absl::Seconds(1));  // Only a change after the watch has begun brings a bookmark.
  Create("not-selected");
  world.RunFor(absl::Seconds(1));
  server.store().Compact();
  world.RunFor(absl::Minutes(5));
  CHECK(failure.ok());
}

TEST_CASE_METHOD(Watching, "a 410 inside a 200 reply ends the watch") {
  Create("a");
  server.store().Compact();
  Start();
  CHECK(absl::IsOutOfRange(AwaitFailure()));
  CHECK(restarts() == Restarts{{"expired", 1}});
}

TEST_CASE_METHOD(Watching, "an error keeps its code, in the reply or instead of it") {
  const int code = GENERATE(403, 404, 410, 429, 500);
  const HttpResponse error = sim::StatusResponse(code);
  const Handle fault =
      GENERATE(true, false)
          ? Answer(error)
          : Replace(absl::StrCat(R"({"type":"ERROR","object":)", error.body, "}\n"));
  Start();
  CHECK(HttpCodeOf(AwaitFailure()) == code);
}

TEST_CASE_METHOD(Watching, "connections that keep closing empty are spaced out, then given up") {
  const Handle fault = Answer(HttpResponse{.code = 200});
  Start();
  CHECK(absl::IsUnavailable(AwaitFailure()));
  CHECK(sent.size() == 3);
  CHECK(world.now() > absl::Milliseconds(500));
  CHECK(restarts() == Restarts{{"closed_empty", 1}});
}

TEST_CASE_METHOD(Watching, "a connection that ends after an event is resumed at once, from there") {
  Start();
  Create("a");
  world.RunFor(absl::Seconds(1));
  server.EndWatches();
  world.RunFor(absl::Milliseconds(100));
  CHECK(watch->state() == Watch::State::kStreaming);
  REQUIRE(sent.size() == 2);
  CHECK(sent[1].Parameter("resourceVersion") == absl::StrCat(server.store().version()));
}

TEST_CASE_METHOD(Watching, "an early, empty close leads to a pause, and an event forgives it") {
  Start();
  for (const char* name : {"a", "b", "c"}) {
    for (int closes = 0; closes < 2; ++closes) {
      world.RunFor(absl::Seconds(1));
      server.EndWatches();
      REQUIRE(world.RunUntil([this] { return watch->state() == Watch::State::kPausing; },
                             absl::Milliseconds(100)));
      CHECK(network.CountOpen() == 0);
      world.RunFor(absl::Seconds(1));
      REQUIRE(failure.ok());
      CHECK(watch->state() == Watch::State::kStreaming);
    }
    Create(name);
    world.RunFor(absl::Seconds(1));
    server.EndWatches();
    world.RunFor(absl::Seconds(1));
    REQUIRE(failure.ok());
  }
  CHECK(changes == "+a+b+c");
}

TEST_CASE_METHOD(Watching, "a watch that has failed says so once, and sends nothing more") {
  const Handle fault = Replace("<html>\n");
  int failures = 0;
  watch = Watch::Start(*client, config_maps, from,
                       {nullptr, [&](const absl::Status& /*error*/) { ++failures; }});
  world.RunFor(absl::Minutes(5));
  CHECK(watch->state() == Watch::State::kFailed);
  CHECK(failures == 1);
  CHECK(sent.size() == 1);
  CHECK(restarts() == Restarts{{"malformed", 1}});
}

TEST_CASE_METHOD(Watching, "a connection that is dropped silently is cut by our own deadline") {
  Start();
  world.RunFor(absl::Seconds(1));
  network.Silence();
  CHECK(absl::IsDeadlineExceeded(AwaitFailure()));
  CHECK(world.now() <= absl::Seconds(80));
  CHECK(restarts() == Restarts{{"silent", 1}});
}

TEST_CASE_METHOD(Watching, "a stream that is no watch fails") {
  const Handle fault = Replace(GENERATE("<html>\n", "{}\n", R"({"type":"ADDED")"));
  Start();
  CHECK(absl::IsUnavailable(AwaitFailure()));
  CHECK(changes.empty());
}

TEST_CASE_METHOD(Watching, "a callback may destroy the watch while more events are at hand") {
  const std::string event =
      R"({"type":"ADDED","object":{"metadata":{"name":"x","resourceVersion":"9"}}})";
  const Handle burst = Replace(absl::StrCat(event, "\n", event, "\n"));
  stop_at_first_change = true;
  Start();
  world.RunFor(absl::Seconds(1));
  CHECK(changes == "+x");
  CHECK(network.CountOpen() == 0);
}

}  // namespace
}  // namespace sharder
