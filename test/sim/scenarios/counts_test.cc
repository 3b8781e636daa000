// How many objects the sharder says that each shard has.
#include <algorithm>
#include <cstdint>
#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "test/sim/scenarios/story.h"

namespace sharder::sim {
namespace {

using Counts = std::map<GroupResource, ShardCounts>;

struct CountStory : Story {
  Counts Reported() { return replica().daemon().MakeReport().rings.front().objects; }
  Counts Actual() {
    Counts counts;
    for (const ApiResource* resource : {&WidgetResource(), &ConfigMapResource()}) {
      ShardCounts& shards = counts[resource->name()];
      for (ApiServer* cluster : clusters()) {
        for (const ObjectPtr& object : cluster->store().List(*resource)) {
          const std::string shard(object->label(keys.shard));
          if (!shard.empty()) ++shards[shard];
        }
      }
    }
    return counts;
  }
  bool IsRightWithin(absl::Duration limit) {
    return Within(limit, [this] { return Reported() == Actual(); });
  }
  // Sweeps that would make up for a wrong count get no answer.
  Handle HoldSweeps() {
    world.RunFor(Seconds(20));
    return network.Intercept([this](const Call& call, Fate& fate) {
      if (IsSweep(call)) fate.request_delay = absl::Hours(1);
    });
  }
  bool IsSweep(const Call& call) const {
    return call.is_list() && call.Parameter("labelSelector") == keys.shard;
  }
  void Delete(int widget) {
    control.store().Delete(WidgetResource(), "shop", absl::StrCat("w", widget)).value();
  }
};

TEST_CASE_METHOD(CountStory, "counts follow creates, deletes, pins and a failover with no sweep") {
  const char* spec = GENERATE("{}", R"({"algorithm": "Rendezvous", "admissionPolicy": true})",
                              R"({"partitionBy": "RootOwner", "childrenLeadTime": "1s"})");
  CAPTURE(spec);
  Begin({"a", "b", "c"}, 30, spec);
  const Handle held = HoldSweeps();
  REQUIRE(Reported() == Actual());

  CreateWidgets(10, "blog");
  CreateWidget("labelled", {{keys.pin, "a"}, {keys.shard, "a"}});
  for (int i = 0; i < 5; ++i) Delete(i);
  for (int i = 5; i < 15; ++i) Label(absl::StrCat("w", i), keys.pin, "b");
  Settle();
  CHECK(Reported() == Actual());

  shard("c").Stop();
  Settle();
  CHECK(Reported() == Actual());
}

TEST_CASE_METHOD(CountStory, "counts follow objects that the policy hands over directly") {
  CreateRing(R"({"algorithm": "Rendezvous", "admissionPolicy": true,
                 "resources": [{"group": "example.com", "resource": "widgets"}]})");
  CreateWidgets(20);
  StartShards({"a", "b"});
  StartSharder();
  Settle();
  const Handle held = HoldSweeps();
  for (int i = 0; i < 20; ++i) Label(absl::StrCat("w", i), keys.pin, "b");
  Settle();
  CHECK(Reported().at(WidgetResource().name()) == ShardCounts{{"b", 20}});
}

TEST_CASE_METHOD(CountStory, "what changes while a sweep counts is counted once") {
  const absl::Duration there = Milliseconds(GENERATE(0, 700));
  const absl::Duration back = Milliseconds(GENERATE(0, 700));
  CAPTURE(there, back);
  options.sync_period = Seconds(20);
  control.LimitPages(4);
  const Handle slow = network.Intercept([&](const Call& call, Fate& fate) {
    if (!IsSweep(call)) return;
    fate.request_delay = there;
    fate.reply_delay = back;
  });
  Begin({"a", "b"}, 20);
  REQUIRE(IsRightWithin(Minutes(1)));
  for (int i = 0; i < 200; ++i) {
    CreateWidget(absl::StrCat("w", 20 + i));
    Delete(i);
    world.RunFor(Milliseconds(150));
    Label(absl::StrCat("w", 10 + i), keys.pin, "a");
    world.RunFor(Milliseconds(150));
    REQUIRE(IsRightWithin(Milliseconds(100)));
  }
}

TEST_CASE_METHOD(CountStory, "a busy ring is counted in batches, at most 12 s behind") {
  CreateRing(R"({"resources": [{"group": "example.com", "resource": "widgets"}]})");
  StartShards({"a"});
  StartSharder();
  const Handle held = HoldSweeps();
  int64_t most_behind = 0;
  for (int i = 1; i <= 900; ++i) {
    CreateWidget(absl::StrCat("w", i), {{keys.shard, "a"}});
    world.RunFor(Milliseconds(i <= 100 ? 10 : 20));
    most_behind = std::max(most_behind, i - Reported()[WidgetResource().name()]["a"]);
  }
  CHECK(most_behind > 100);
  CHECK(most_behind <= 12 * 50);
  world.RunFor(Seconds(12));
  CHECK(Reported()[WidgetResource().name()]["a"] == 900);
}

TEST_CASE_METHOD(CountStory, "a label that someone else changes is counted within seconds") {
  const std::string to = GENERATE("b", "made-up");
  CAPTURE(to);
  referee.Ignore(Check::kOverlap);  // That is the price of going around the sharder.
  Begin({"a", "b"}, 10);
  world.RunFor(Seconds(20));
  int widget = 0;
  while (ShardOf(absl::StrCat("w", widget)) != "a") ++widget;
  Label(absl::StrCat("w", widget), keys.shard, to);
  world.RunFor(Seconds(25));
  CHECK(Reported() == Actual());
}

TEST_CASE_METHOD(CountStory, "counts recover when the server loses its history in a rebalance") {
  Begin({"a"}, 10);
  shard("a").behaviour().acknowledges = false;
  StartShards({"b"});
  world.RunFor(Seconds(20));
  control.Stop();
  Delete(0);
  control.Start();
  CHECK(IsRightWithin(Seconds(30)));
}

TEST_CASE_METHOD(CountStory, "counts recover when watches have failed for a while") {
  const auto [code, seconds] = GENERATE(std::pair(429, 40), std::pair(403, 40), std::pair(410, 5));
  CAPTURE(code);
  Begin({"a", "b"}, 10);
  world.RunFor(Seconds(20));
  Handle refuse = network.Intercept([code = code](const Call& call, Fate& fate) {
    if (call.from == "sharder-1" && WatchesWidgets(call)) fate.answer = StatusResponse(code);
  });
  control.EndWatches();
  world.RunFor(Seconds(seconds));
  refuse.reset();
  Delete(0);
  CHECK(IsRightWithin(Seconds(30)));
}

TEST_CASE_METHOD(CountStory, "a fleet's counts are missing until they are whole") {
  ApiServer& eu = AddCluster("eu");
  CreateWidgets(7, "shop", &eu);
  CreateWidgets(5, "shop", &AddCluster("us"));
  Handle slow = network.Intercept([&](const Call& call, Fate& fate) {
    if (IsSweep(call) && call.url == eu.url()) fate.reply_delay = Seconds(4);
  });
  CreateRing();
  StartShards({"a"});
  StartSharder();
  world.RunFor(Seconds(3));
  CHECK(Reported().empty());
  CHECK(IsRightWithin(Seconds(30)));
  CHECK(Reported().at(WidgetResource().name()) == ShardCounts{{"a", 12}});
}

}  // namespace
}  // namespace sharder::sim
