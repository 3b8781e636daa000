// API servers, networks and replicas that fail.
#include "absl/strings/match.h"
#include "test/sim/scenarios/story.h"

namespace sharder::sim {
namespace {

bool IsSharder(const Call& call) { return call.from == "sharder-1"; }

bool ListsUnlabelledWidgets(const Call& call) {
  return call.About("/widgets") && absl::StartsWith(call.Parameter("labelSelector"), "!");
}

TEST_CASE_METHOD(Story, "an API server that is down is waited for") {
  control.Stop();
  CreateRing();
  CreateWidgets(5);
  StartShards({"a"});
  StartSharder();
  world.RunFor(Minutes(5));
  CHECK_FALSE(replica().daemon().ready());

  control.Start();
  Settle(Seconds(15));
  CHECK(replica().daemon().ready());

  control.Stop();
  CreateWidget("cart");
  world.RunFor(Minutes(5));
  control.Start();
  Settle(Seconds(45));
}

TEST_CASE_METHOD(Story, "an object that appears between the list and the watch is not missed") {
  int created = 0;
  const Handle race = network.Intercept([&](const Call& call, Fate&) {
    if (WatchesWidgets(call)) CreateWidget(absl::StrCat("between-", created++));
  });
  Begin({"a"}, 0);
  REQUIRE(created > 0);
  CHECK(CountOn("a") == created);
}

TEST_CASE_METHOD(Story,
                 "a watch that keeps failing inside a 200 reply is backed off and listed again") {
  const std::string body =
      GENERATE(std::string(), R"({"type":"ERROR","object":)" + StatusResponse(410).body + "}\n");
  Begin({"a"}, 0);
  int watches = 0;
  const Handle fault = network.Intercept([&](const Call& call, Fate& fate) {
    if (!WatchesWidgets(call)) return;
    if (!absl::StartsWith(call.Parameter("labelSelector"), keys.pin)) ++watches;
    fate.answer = HttpResponse{.code = 200, .content_type = "application/json", .body = body};
  });
  control.EndWatches();
  world.RunFor(Minutes(5));
  CHECK(watches < 300);

  CreateWidget("cart");
  Settle(Minutes(1));
}

TEST_CASE_METHOD(Story, "a watch that is dropped silently is replaced") {
  Begin({"a"}, 0);
  world.RunFor(Seconds(30));
  network.Silence(WatchesWidgets);
  CreateWidget("cart");
  Settle(Seconds(90));
  CHECK(replica().process().counters().watch_restarts["silent"] > 0);
}

TEST_CASE_METHOD(Story, "a ring at rest makes no list, however its connections end") {
  Begin({"a", "b"}, 10);
  world.RunFor(Minutes(2));
  int lists = 0;
  int watches = 0;
  const Handle count = network.Intercept([&](const Call& call, Fate&) {
    if (!IsSharder(call)) return;
    if (!call.Parameter("limit").empty()) ++lists;
    if (WatchesWidgets(call)) ++watches;
  });
  const absl::Duration period = Seconds(GENERATE(2, 5, 35));
  const bool cleanly = GENERATE(false, true);
  for (int cuts = 0; cuts < 40; ++cuts) {
    cleanly ? control.EndWatches() : network.Break(IsSharder);
    world.RunFor(period);
    REQUIRE_THAT(Condition("Ready"), Contains("True/"));
  }
  CreateWidget("cart");
  Settle(Seconds(1));
  CHECK(lists == 0);
  // Also for pins and for the counts: after each cut, a short one and a long one.
  CHECK(watches <= 3 * 2 * 41);
}

TEST_CASE_METHOD(Story, "a page that fails is asked for again, while the ring stays Ready") {
  control.LimitPages(5);
  const int failing = GENERATE(0, 4);
  const auto answer = GENERATE(as<absl::StatusOr<HttpResponse>>(), StatusResponse(429),
                               StatusResponse(503), absl::UnavailableError("connection reset"));
  int pages = 0;
  int failures = 0;
  const Handle fault = network.Intercept([&](const Call& call, Fate& fate) {
    if (!ListsUnlabelledWidgets(call)) return;
    if (pages == failing && failures++ < 3) {
      fate.answer = answer;
    } else {
      ++pages;
    }
  });
  Begin({"a"}, 30);
  CHECK(pages == 6);
  CHECK(EventsAbout("ClusterUnreachable") == "");
}

TEST_CASE_METHOD(Story, "discovery that is throttled for a moment is no problem of the ring") {
  const absl::Duration busy_for = Seconds(GENERATE(5, 40));
  const Handle fault = network.Intercept([&](const Call& call, Fate& fate) {
    if (call.path() == "/api/v1" && world.now() < busy_for) fate.answer = StatusResponse(429);
  });
  Begin({"a"}, 1);
  CHECK(EventsAbout("ClusterUnreachable").empty() == (busy_for < Seconds(15)));
}

TEST_CASE_METHOD(Story, "with no watch, a slow list still gets to its last page") {
  control.Deny("watch", WidgetResource().name().ToString());
  control.LimitPages(1);
  CreateWidgets(30, "kube-system");  // They stay unlabelled, and come first.
  const Handle slow = network.Intercept([&](const Call& call, Fate& fate) {
    if (ListsUnlabelledWidgets(call)) fate.reply_delay = Seconds(1);
  });
  Begin({"a"}, 1);
  CHECK(ShardOf("w0") == "a");
}

TEST_CASE_METHOD(Story, "a list that keeps failing is reported, and new objects do not wait") {
  control.LimitPages(5);
  Fate doom{.reply_delay = absl::InfiniteDuration()};
  const int code = GENERATE(0, 429, 500);
  if (code != 0) doom = {.answer = StatusResponse(code, "etcd is busy")};
  Handle fault = network.Intercept([&](const Call& call, Fate& fate) {
    if (ListsUnlabelledWidgets(call) && !call.Parameter("continue").empty()) fate = doom;
  });
  CreateRing();
  CreateWidgets(10);
  StartShards({"a"});
  StartSharder();
  world.RunFor(Seconds(45));
  CHECK_THAT(Condition("Ready"),
             Contains("False/") && Contains(code == 0 ? "no answer" : "etcd is busy"));
  CreateWidget("cart");
  CHECK(Within(Seconds(1), [&] { return ShardOf("cart") == "a"; }));

  fault.reset();
  Settle(Seconds(30));
  CHECK(Within(Seconds(15), [&] { return absl::StartsWith(Condition("Ready"), "True/"); }));
}

TEST_CASE_METHOD(Story, "what the watch has lost is found within a sync period") {
  options.sync_period = Minutes(5);
  const Handle lossy = network.Intercept([&](const Call& call, Fate& fate) {
    if (IsSharder(call) && WatchesWidgets(call)) {
      fate.on_data = [](std::string& data) { data.clear(); };
    }
  });
  Begin({"a", "b"}, 5);
  shard("b").Stop();
  Settle();
  int lists = 0;
  const Handle count = network.Intercept([&](const Call& call, Fate&) {
    if (call.About("/widgets") && !call.is_watch() &&
        absl::StrContains(call.Parameter("labelSelector"), "notin")) {
      ++lists;
    }
  });
  for (const char* label : {"", "b"}) {
    const std::string name = absl::StrCat("lost-", label);
    CreateWidget(name, *label == '\0' ? Json::Members() : Json::Members{{keys.shard, label}});
    // By then the Lease is gone, which takes 15 s to confirm.
    CHECK(Within(options.sync_period + Seconds(*label == '\0' ? 0 : 20),
                 [&] { return ShardOf(name) == "a"; }));
  }
  CHECK(lists == 2);
}

TEST_CASE_METHOD(Story, "a failover ends although its watches are ended and its pages fail") {
  Begin({"a", "b"}, 1200);
  int requests = 0;
  const Handle slow = network.Intercept([&](const Call& call, Fate& fate) {
    if (!IsSharder(call) || !call.About("/widgets")) return;
    if (call.is_write()) fate.request_delay = Milliseconds(50);
    if (++requests % 100 == 0) world.Post(absl::ZeroDuration(), [&] { control.EndWatches(); });
    if (!call.Parameter("limit").empty() && requests % 2 == 0) fate.answer = StatusResponse(500);
  });
  shard("a").Stop();
  Settle(Seconds(30));
}

TEST_CASE_METHOD(Story, "a list that outlives the server's history starts again") {
  control.LimitPages(5);
  bool compacted = false;
  const Handle race = network.Intercept([&](const Call& call, Fate&) {
    if (call.Parameter("continue").empty() || std::exchange(compacted, true)) return;
    CreateWidget("cart");
    control.store().Compact();
  });
  Begin({"a"}, 20);
  CHECK(CountOn("a") == 21);
}

TEST_CASE_METHOD(Story, "a write that loses its reply is not made twice") {
  Begin({"a"}, 0);
  const Handle lose =
      OnWidgetWrite([](const Call&, Fate& fate) { fate.reply_delay = absl::InfiniteDuration(); });
  CreateWidget("cart");
  world.RunFor(Minutes(1));
  CHECK(ShardOf("cart-child") == "a");
  CHECK(referee.object_writes() == 2);
}

TEST_CASE_METHOD(Story, "Retry-After is honoured") {
  Begin({"a"}, 0);
  std::vector<absl::Duration> attempts;
  const Handle throttle = OnWidgetWrite([&](const Call&, Fate& fate) {
    attempts.push_back(world.now());
    if (attempts.size() > 1) return;
    fate.answer = StatusResponse(429);
    (*fate.answer)->retry_after = Seconds(7);
  });
  CreateWidget("cart");
  Settle(Seconds(20));
  REQUIRE(attempts.size() == 2);
  CHECK(attempts[1] - attempts[0] >= Seconds(7));
}

TEST_CASE_METHOD(Story, "a rotated token is read again") {
  options.control_cluster.token_file = "/token";
  control.RequireToken("first");
  CreateRing();
  StartShards({"a"});
  StartSharder();
  replica().process().files()["/token"] = "first\n";
  CreateWidget("before");
  Settle();

  replica().process().files()["/token"] = "second\n";
  control.RequireToken("second");
  CreateWidget("after");
  Settle(Seconds(2));
}

TEST_CASE_METHOD(Story, "two sharders that disagree do not race for the status") {
  Begin({"a"}, 0);
  Handle forbid = network.Intercept([](const Call& call, Fate& fate) {
    if (call.from == "sharder-2" && call.About("/widgets")) fate.answer = StatusResponse(403);
  });
  int writes = 0;
  const Handle count = network.Intercept([&](const Call& call, Fate&) {
    if (call.is_write() && call.About("/status")) ++writes;
  });
  StartSharder("sharder-2");
  world.RunFor(Minutes(1));
  CHECK(writes > 1);
  CHECK(writes < 20);

  replica("sharder-2").Crash();
  world.RunFor(Seconds(11));
  CHECK_THAT(Condition("Ready"), Contains("True/"));
}

TEST_CASE_METHOD(Story, "drains that another sharder began are not taken for a lost label") {
  // Only the second sharder learns of the pins, and only the first can assign.
  const Handle blind = network.Intercept([&](const Call& call, Fate& fate) {
    const std::string selector = call.Parameter("labelSelector");
    const bool finds_pins = selector == keys.pin || selector == keys.shard;
    const bool assigns =
        call.About("/widgets/") && absl::StrContains(call.request.body, keys.shard);
    if (call.from == "sharder-1" ? finds_pins : assigns)
      fate.request_delay = absl::InfiniteDuration();
  });
  Begin({"a", "b"}, 1);
  StartSharder("sharder-2");
  for (const char* name : {"a", "b", "a", "b", "a"}) {
    Label("w0", keys.pin, name);
    Settle();
  }
  CHECK(EventsAbout("LabelOverwritten") == "");
}

TEST_CASE_METHOD(Story, "a child that another sharder has sent ahead is not taken from it") {
  CreateWidget("cart", {{keys.pin, "a"}});
  Begin({"a", "b", "c"}, 0);
  world.RunFor(Seconds(10));
  int writes = 0;
  const Handle rival = network.Intercept([&](const Call& call, Fate&) {
    if (call.from != "sharder-1" || !call.is_write() || !call.About("/cart-child")) return;
    if (++writes == 1) {
      const std::string to_c = LabelPatch(keys.shard, "c");
      control.store().Patch(ConfigMapResource(), "shop", "cart-child", to_c).value();
    } else if (ShardOf("cart").empty()) {
      Label("cart", keys.shard, "c");  // The other sharder's write is just ahead of this one.
    }
  });
  Label("cart", keys.pin, "b");
  Settle();
  CHECK(writes >= 2);
}

TEST_CASE_METHOD(Story, "a standby takes over from a leader") {
  options.election = ElectionConfig{"sharding-system", "sharder"};
  Begin({"a"}, 3);
  StartSharder("sharder-2");
  world.RunFor(Seconds(30));
  const Report standby = replica("sharder-2").daemon().MakeReport();
  CHECK(standby.ready);
  CHECK(standby.leader == "sharder-1_1");

  absl::Duration limit = Seconds(20);
  SECTION("that is killed") { replica().Crash(); }
  SECTION("that is frozen") { replica().process().Pause(); }
  SECTION("that is stopped") {
    replica().Stop();
    limit = Seconds(3);
  }
  world.RunFor(Milliseconds(1));
  CreateWidget("cart");
  CHECK(Within(limit, [&] { return ShardOf("cart") == "a"; }));
}

TEST_CASE_METHOD(Story, "a leader that wakes up past its Lease starts no write") {
  options.election = ElectionConfig{"sharding-system", "sharder"};
  Begin({"a"}, 3);
  StartSharder("sharder-2");
  replica().process().Pause();
  CreateWidget("cart");
  shard("b").Start();
  world.RunFor(Minutes(1));

  int writes = 0;
  const Handle count = network.Intercept([&](const Call& call, Fate&) {
    if (call.from == "sharder-1" && call.is_write() && !call.About("/sharding-system/")) ++writes;
  });
  replica().process().Resume();
  world.RunFor(Minutes(1));
  CHECK(writes == 0);
  CHECK_FALSE(replica().daemon().MakeReport().leading);
}

TEST_CASE_METHOD(Story, "a proxy that refuses lists costs few reviews of our permissions") {
  int reviews = 0;
  const Handle proxy = network.Intercept([&](const Call& call, Fate& fate) {
    reviews += call.About("/selfsubjectaccessreviews") ? 1 : 0;
    if (call.is_list() && call.About("/configmaps")) fate.answer = StatusResponse(403);
  });
  CreateRing();
  StartShards({"a"});
  StartSharder();
  world.RunFor(Minutes(2));
  reviews = 0;
  world.RunFor(Minutes(5));
  CHECK(reviews > 0);
  CHECK(reviews <= 4 * 11);
}

TEST_CASE_METHOD(Story, "a review that fails does not take back a missing permission") {
  HttpResponse review = StatusResponse(201);
  review.body = R"({"status": {"allowed": false}})";
  const Handle reviewer = network.Intercept([&](const Call& call, Fate& fate) {
    if (call.About("/selfsubjectaccessreviews")) fate.answer = review;
  });
  CreateRing();
  StartShards({"a"});
  StartSharder();
  world.RunFor(Seconds(10));
  const std::string refused = Condition("Ready");
  REQUIRE_THAT(refused, Contains("False/"));
  review = StatusResponse(503);
  CHECK_FALSE(Within(Minutes(2), [&] { return Condition("Ready") != refused; }));
}

}  // namespace
}  // namespace sharder::sim
