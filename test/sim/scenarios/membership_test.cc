// What happens around the moment at which a shard joins or leaves.
#include "absl/strings/match.h"
#include "test/sim/scenarios/story.h"

namespace sharder::sim {
namespace {

bool Lists(const Call& call) { return !call.Parameter("limit").empty(); }

TEST_CASE_METHOD(Story, "new objects do not wait for a list when the shards change") {
  Begin({"a", "b"}, 10);
  const Handle slow = network.Intercept([](const Call& call, Fate& fate) {
    if (Lists(call)) fate.server_delay = Seconds(3);
  });
  SECTION("a shard joins") { StartShards({"c"}); }
  SECTION("a shard leaves") { shard("b").Stop(); }

  for (int i = 0; i < 20; ++i) {
    const std::string name = absl::StrCat("new-", i);
    CreateWidget(name);
    REQUIRE(Within(Milliseconds(50), [&] { return !ShardOf(name).empty(); }));
  }
  Settle();
}

TEST_CASE_METHOD(Story, "a join needs no list but the sweep's, and that starts at once") {
  Begin({"a"}, 10);
  std::vector<std::string> other_lists;
  const Handle note = network.Intercept([&](const Call& call, Fate&) {
    const std::string selector = call.Parameter("labelSelector");
    if (Lists(call) && selector != keys.shard) {
      other_lists.push_back(selector);
    }
  });
  StartShards({"b"});
  CHECK(Within(Milliseconds(50), [&] { return !Draining().empty(); }));
  Settle();
  CHECK(other_lists.empty());
}

TEST_CASE_METHOD(Story, "an object is not stranded on a shard that leaves before the reply comes") {
  const std::string resource = GENERATE("/widgets/", "/configmaps/");
  const absl::Duration reply_delay = GENERATE(Seconds(2), absl::InfiniteDuration());
  CAPTURE(resource, reply_delay);
  shard("a").behaviour().creates_children = false;
  shard("b").behaviour().creates_children = false;
  Begin({"a"}, 0);
  world.RunFor(Seconds(30));

  Handle slow = network.Intercept([&](const Call& call, Fate& fate) {
    if (call.is_write() && call.About(resource)) fate.reply_delay = reply_delay;
  });
  // The child's owner is of no main resource, so nothing but the watch looks after it.
  const ObjectPtr zone = CreateObject(control, ZoneResource(), "", "east");
  control.store().Create(ConfigMapResource(), ChildOf(*zone, "settings")).value();
  CreateWidget("cart");
  world.RunFor(Milliseconds(100));
  REQUIRE((ShardOf("cart") == "a" && ShardOf("settings") == "a"));
  slow.reset();

  StartShards({"b"});
  world.RunFor(Milliseconds(20));
  shard("a").Stop();
  CHECK(Within(Seconds(10), [&] { return ShardOf("cart") == "b" && ShardOf("settings") == "b"; }));
}

TEST_CASE_METHOD(Story, "old news of an acknowledgement takes no child from its owner") {
  Begin({"a"}, 30);
  // The watch misses a whole rebalance, which the sweeps finish without it.
  Handle fault = network.Intercept([](const Call& call, Fate& fate) {
    if (WatchesWidgets(call)) fate.request_delay = absl::InfiniteDuration();
  });
  StartShards({"b"});
  Settle(Seconds(20));

  // The next watch tells of it when the children are known, and their owners are being drained.
  fault = network.Intercept([](const Call& call, Fate& fate) {
    if (WatchesWidgets(call)) fate.request_delay = Milliseconds(100);
  });
  const Handle watch_children = control.store().Observe([&](const Commit& commit) {
    if (*commit.resource != ConfigMapResource()) return;
    CHECK(ShardOf(commit.after->meta().controller->name) != commit.before->label(keys.shard));
  });
  for (const char* name : {"a", "b"}) shard(name).behaviour().work = Seconds(5);
  StartShards({"c"});
  Settle(Seconds(30));
}

TEST_CASE_METHOD(Story, "the Leases of many rings are labelled over a few connections") {
  for (int ring = 0; ring < 10; ++ring) {
    const std::string name = absl::StrCat("r", ring);
    CreateRing("{}", name);
    for (int i = 0; i < 10; ++i) shard(absl::StrCat(name, "-", i), name).Start();
  }
  world.RunFor(Seconds(1));
  const auto writes_lease = [](const Call& call) {
    return call.is_write() && call.About("/leases/");
  };
  int most = 0;
  const Handle counting = network.Intercept([&](const Call& call, Fate& fate) {
    if (!writes_lease(call)) return;
    fate.reply_delay = Milliseconds(100);
    most = std::max(most, network.CountOpen(writes_lease));
  });
  StartSharder();
  world.RunFor(Seconds(10));
  CHECK(StateOf("r9-9") == "ready");
  CHECK(most <= 32);
}

}  // namespace
}  // namespace sharder::sim
