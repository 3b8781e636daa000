// Other writers that fight the sharder over its labels.
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "test/sim/scenarios/story.h"

namespace sharder::sim {
namespace {

struct FightStory : Story {
  FightStory() {
    options.sync_period = Seconds(10);
    // Nobody else may edit the labels, or there is no guarantee.
    for (const Check check : {Check::kOverlap, Check::kChildOrder, Check::kSafetyRule}) {
      referee.Ignore(check);
    }
    Begin({"a", "b"}, 1);
    home = ShardOf("w0");
    elsewhere = home == "a" ? "b" : "a";
  }

  // Sets a label now, and again after each of the sharder's writes that leaves it otherwise.
  Handle Fight(const std::string& name, const std::string& key, const std::string& value) {
    const ApiResource& resource = name == "w0" ? WidgetResource() : ConfigMapResource();
    const auto strike = [=, this, &resource] {
      if (Find(name)->label(key) == value) return;
      const std::string patch = LabelPatch(key, value.empty() ? Json(nullptr) : Json(value));
      control.store().Patch(resource, "shop", name, patch, {"test", "rival"}).value();
    };
    strike();
    return control.store().Observe([=, this](const Commit& commit) {
      if (commit.writer == "sharder-1" && commit.object().meta().name == name) {
        world.Post(Milliseconds(10), strike);
      }
    });
  }

  void ExpectOneWriteAMinute(const std::string& name) {
    world.RunFor(Minutes(5));
    std::vector<std::string> writes;
    const Handle count = network.Intercept([&](const Call& call, Fate&) {
      if (call.from == "sharder-1" && call.is_write() && absl::EndsWith(call.path(), "/" + name)) {
        writes.push_back(absl::StrCat(absl::FormatDuration(world.now()), " ", call.request.body));
      }
    });
    world.RunFor(Minutes(10));
    CAPTURE(writes);
    CHECK(writes.size() >= 4);
    CHECK(writes.size() <= 11);
    CHECK_THAT(Condition("Ready"), Contains(name + "\" keep being overwritten"));
  }
  void ExpectPeace() {
    Settle(Minutes(3));
    world.RunFor(Minutes(3));
    CHECK_THAT(Condition("Ready"), Contains("are being sharded"));
  }

  std::string home;
  std::string elsewhere;
};

TEST_CASE_METHOD(FightStory, "whatever a rival does to the shard label costs one write a minute") {
  const std::string name = GENERATE("w0", "w0-child");
  std::string value;
  SECTION("it removes the label") {}
  SECTION("it names another live shard") { value = elsewhere; }
  SECTION("it names an unknown shard") { value = "unknown"; }
  CAPTURE(name, value);
  Handle fight = Fight(name, keys.shard, value);
  ExpectOneWriteAMinute(name);
  CHECK_THAT(EventsAbout("LabelOverwritten"), Contains("\"rival\""));
  fight.reset();
  ExpectPeace();
}

TEST_CASE_METHOD(FightStory, "whatever a rival does to the drain label costs one write a minute") {
  std::string value;
  SECTION("it adds the label") { value = "true"; }
  SECTION("it strips the label before the shard has let go") {
    shard(home).behaviour().acknowledges = false;
    Label("w0", keys.pin, elsewhere);
  }
  Handle fight = Fight("w0", keys.drain, value);
  ExpectOneWriteAMinute("w0");
}

TEST_CASE_METHOD(FightStory, "a webhook that undoes the patch costs one write a minute") {
  const std::string name = GENERATE("w0", "w0-child");
  Handle webhook = network.Intercept([&](Call& call, Fate&) {
    if (call.from == "sharder-1" && call.is_write() && absl::EndsWith(call.path(), "/" + name)) {
      call.request.body = "{}";
    }
  });
  Fight(name, keys.shard, "").reset();
  ExpectOneWriteAMinute(name);
  CHECK_THAT(EventsAbout("LabelOverwritten"), Contains("mutating admission"));
  webhook.reset();
  ExpectPeace();
}

TEST_CASE_METHOD(FightStory,
                 "an object that is fought over waits on a shard, and still fails over") {
  Handle fight = Fight("w0", keys.shard, elsewhere);
  world.RunFor(Minutes(5));
  CHECK_FALSE(Within(Minutes(5), [&] {
    return ShardOf("w0").empty() && !Within(Seconds(1), [&] { return !ShardOf("w0").empty(); });
  }));

  REQUIRE(Within(Minutes(3), [&] { return ShardOf("w0") == home; }));
  world.RunFor(Seconds(15));
  REQUIRE(ShardOf("w0") == elsewhere);
  fight.reset();
  shard(elsewhere).Stop();
  CHECK(Within(Seconds(1), [&] { return ShardOf("w0") == home; }));
}

TEST_CASE_METHOD(FightStory, "a fight that no watch shows stays reported between periodic sweeps") {
  replica().Crash();
  options.sync_period = absl::Hours(10);
  Handle fight = Fight("w0", keys.shard, elsewhere);
  StartSharder();
  world.RunFor(Seconds(30));
  for (int look = 0; look < 60; ++look) {
    REQUIRE_THAT(Condition("Ready"), Contains("keep being overwritten"));
    world.RunFor(Seconds(20));
  }
}

TEST_CASE_METHOD(FightStory, "one honest change after another is neither slowed nor reported") {
  for (int round = 0; round < 8; ++round) {
    Label("w0", keys.pin, elsewhere);
    Settle(Seconds(3));
    Label("w0", keys.pin, nullptr);
    Settle(Seconds(3));
    shard(home).Stop();
    REQUIRE(Within(Seconds(1), [&] { return ShardOf("w0") == elsewhere; }));
    world.RunFor(Seconds(1));
    shard(home).Start();
    REQUIRE(Within(Minutes(1), [&] { return HolderOf(home) == home; }));
    Settle(Seconds(3));
  }
  CHECK(EventsAbout("LabelOverwritten") == "");
}

}  // namespace
}  // namespace sharder::sim
