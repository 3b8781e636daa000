#include "sharder/kube/watch.h"

#include <map>
#include <string>

#include "test/unit/kube/connected.h"

namespace sharder {
namespace {

struct Watching : Connected {
  void Start() { watch.Start(query, from); }
  absl::Status AwaitListNeeded() {
    REQUIRE(world.RunUntil([this] { return !list_needed.ok(); }));
    return list_needed;
  }
  // Has whatever the server sends on a connection that is opened meanwhile replaced by `data`.
  Handle Replace(const std::string& data) {
    Create("a");
    return network.Intercept([data](sim::Call&, sim::Fate& fate) {
      fate.on_data = [data](std::string& original) { original = data; };
    });
  }
  int lists() const { return server.CountRequests("list", "configmaps"); }
  using Restarts = std::map<std::string, int>;
  Restarts restarts() { return process.counters().watch_restarts; }

  void OnChange(Change change, const Object& object) {
    const std::map<Change, std::string> signs = {
        {Change::kUpdated, "+"}, {Change::kRemoved, "-"}, {Change::kFilteredOut, "~"}};
    absl::StrAppend(&changes, signs.at(change), object.meta.name);
    if (stop_at_first_change) watch.Stop();
  }

  Query query = config_maps;
  std::string from = absl::StrCat(server.store().version());
  bool stop_at_first_change = false;
  std::string changes;
  absl::Status list_needed;
  int status_calls = 0;
  Watch watch{
      *client,
      {.on_change = [this](Change change, const Object& object) { OnChange(change, object); },
       .on_list_needed = [this](const absl::Status& cause) { list_needed = cause; },
       .on_status = [this] { ++status_calls; }}};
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
  REQUIRE(list_needed.ok());
  CHECK(lists() == 0);
  CHECK(process.Now() - watch.last_heard() <= absl::Seconds(76));
}

TEST_CASE_METHOD(Watching, "a quiet watch that is cut again and again needs no list") {
  const absl::Duration period = absl::Seconds(GENERATE(1, 3, 10, 35));
  const bool cleanly = GENERATE(false, true);
  Start();
  for (int cuts = 0; cuts < 50; ++cuts) {
    world.RunFor(period);
    cleanly ? server.EndWatches() : network.Break();
  }
  Create("a");
  world.RunFor(absl::Milliseconds(100));
  CHECK(changes == "+a");
  CHECK(list_needed.ok());
  CHECK(lists() == 0);
  CHECK(status_calls == 0);
  CHECK(sent.size() <= 101);
}

TEST_CASE_METHOD(Watching, "bookmarks carry a watch past a compaction, also between cuts") {
  query.label_selector = "a=b";
  Start();
  const bool cut = GENERATE(false, true);
  if (cut) {
    world.RunFor(absl::Seconds(1));
    network.Break();
  }
  world.RunFor(absl::Milliseconds(500));  // Only a change after it has begun brings a bookmark.
  Create("not-selected");
  world.RunFor(absl::Seconds(1));
  server.store().Compact();
  if (cut) network.Break();
  world.RunFor(absl::Minutes(5));
  CHECK(list_needed.ok());
}

TEST_CASE_METHOD(Watching, "an event that is cut in two comes again, whole") {
  Handle fault = Replace(R"({"type":"ADDED")");
  Start();
  world.RunFor(absl::Seconds(1));
  fault.reset();
  GENERATE(false, true) ? server.EndWatches() : network.Break();
  world.RunFor(absl::Seconds(1));
  CHECK(changes == "+a");
  CHECK(list_needed.ok());
}

TEST_CASE_METHOD(Watching, "a connection that is dropped silently is cut by our own deadline") {
  constexpr int kDrops = 20;
  Start();
  for (int drop = 0; drop < kDrops; ++drop) {
    world.RunFor(absl::Seconds(5));
    network.Silence();
    changes.clear();
    Create(absl::StrCat("w", drop));
    CHECK(world.RunUntil([this] { return !changes.empty(); }, absl::Minutes(1)));
  }
  CHECK(restarts() == Restarts{{"silent", kDrops}});
  CHECK(status_calls == 0);
  CHECK(lists() == 0);
}

TEST_CASE_METHOD(Watching, "a server that is out of reach is waited for, however long") {
  Start();
  world.RunFor(absl::Seconds(1));
  network.Listen(server.url(), nullptr);
  network.Break();
  world.RunFor(absl::Seconds(1));
  CHECK_FALSE(watch.reach().ok());
  world.RunFor(absl::Minutes(10));
  CHECK(sent.size() < 220);

  const bool quiet = GENERATE(false, true);
  if (!quiet) Create("a");
  network.Listen(server.url(), &server);
  world.RunFor(absl::Seconds(8));
  CHECK(watch.reach().ok());
  CHECK(list_needed.ok());
  CHECK(changes == (quiet ? "" : "+a"));
  // Only an event shows that the server has not gone back.
  REQUIRE(lists() == (quiet ? 1 : 0));
  if (quiet) CHECK(sent.back().Parameter("limit") == "1");
}

TEST_CASE_METHOD(Watching, "a server that comes back behind our version is noticed") {
  from = "1000";
  Start();
  world.RunFor(absl::Seconds(10));
  const absl::Duration outage = absl::Seconds(GENERATE(3, 9, 20));
  const absl::Duration back = world.now() + outage;
  const bool queued = GENERATE(false, true);
  const Handle balancer = network.Intercept([&](sim::Call&, sim::Fate& fate) {
    if (world.now() >= back) return;
    if (queued) {
      fate.connect_delay = back - world.now();
    } else {
      fate.answer = MarkNeverSent(absl::UnavailableError("connection refused"));
    }
  });
  server.EndWatches();
  CHECK(absl::IsDataLoss(AwaitListNeeded()));
  CHECK(world.now() < back + absl::Seconds(8));
}

TEST_CASE_METHOD(Watching, "a 410 inside a 200 reply needs a list") {
  Create("a");
  server.store().Compact();
  Start();
  CHECK(absl::IsOutOfRange(AwaitListNeeded()));
  CHECK(restarts() == Restarts{{"expired", 1}});
  CHECK(watch.status().ok());
}

TEST_CASE_METHOD(Watching, "an error keeps its code, in the reply or instead of it") {
  const int code = GENERATE(403, 404, 410, 429, 500);
  const HttpResponse error = sim::StatusResponse(code);
  const Handle fault =
      GENERATE(true, false)
          ? Answer(error)
          : Replace(absl::StrCat(R"({"type":"ERROR","object":)", error.body, "}\n"));
  Start();
  CHECK(HttpCodeOf(AwaitListNeeded()) == code);
  CHECK((sent.size() > 1) == (code >= 429));
}

TEST_CASE_METHOD(Watching, "a watch that is refused for a while resumes, when the server says") {
  Handle fault = Answer(HttpResponse{.code = GENERATE(429, 503), .retry_after = absl::Seconds(7)});
  Start();
  Create("a");
  world.RunFor(absl::Seconds(6));
  CHECK(sent.size() == 1);
  fault.reset();
  world.RunFor(absl::Seconds(2));
  CHECK(changes == "+a");
  CHECK(lists() == 0);
  CHECK(status_calls == 0);
}

TEST_CASE_METHOD(Watching, "connections that never work are spaced out, then given up") {
  const int fault = GENERATE(0, 1, 2);
  Handle useless = network.Intercept([&](sim::Call&, sim::Fate& fate) {
    if (fault == 0) fate.answer = HttpResponse{.code = 200};
    if (fault == 1) fate.answer = absl::UnavailableError("connection reset by peer");
    if (fault == 2) fate.reply_delay = absl::InfiniteDuration();
  });
  Start();
  CHECK(HttpCodeOf(AwaitListNeeded()) == 0);
  CHECK(sent.size() <= 8);
  CHECK_FALSE(watch.status().ok());

  useless.reset();
  Start();
  CHECK_FALSE(watch.status().ok());
  world.RunFor(absl::Seconds(4));
  CHECK(watch.status().ok());
}

TEST_CASE_METHOD(Watching, "a stream that is no watch needs a list, and nothing more is sent") {
  const Handle fault = Replace(GENERATE("<html>\n", "{}\n"));
  Start();
  world.RunFor(absl::Minutes(5));
  CHECK(absl::IsUnavailable(list_needed));
  CHECK(watch.state() == Watch::State::kStopped);
  CHECK(changes.empty());
  CHECK(sent.size() == 1);
  CHECK(restarts() == Restarts{{"malformed", 1}});
}

TEST_CASE_METHOD(Watching, "what the query's filter leaves out is never updated or removed") {
  query.filter = [](const Labels&) { return false; };
  Start();
  Create("a");
  Delete("a");
  world.RunFor(absl::Seconds(1));
  CHECK(changes == "~a");
}

TEST_CASE_METHOD(Watching, "a callback may stop the watch while more events are at hand") {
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
