// One of the two cases in which the referee lets a child leave a shard before its owner.
#include "test/sim/scenarios/story.h"

namespace sharder::sim {
namespace {

// A write to a child cannot be conditional on its owner. The second sharder sees what it would see
// if no write were on its way, a child that is where it belongs, so it has no reason to touch it.
TEST_CASE_METHOD(Story, "a child that was sent to join its owner can arrive after the owner left") {
  CreateWidget("cart", {{keys.pin, "a"}});
  Begin({"a", "b"}, 0);
  bool sent = false;
  Handle hold = network.Intercept([&](const Call& call, Fate& fate) {
    if (!call.is_write() || !call.About("/configmaps/stray")) return;
    fate.request_delay = Seconds(4);
    sent = true;
  });
  replica().Crash();
  control.store()
      .Create(ConfigMapResource(), ChildOf(*Find("cart"), "stray", {{keys.shard, "b"}}))
      .value();
  StartSharder();
  REQUIRE(Within(Minutes(1), [&] { return sent; }));
  replica().Crash();
  hold.reset();

  Label("cart", keys.pin, "b");
  StartSharder("sharder-2");
  REQUIRE(Within(Seconds(3), [&] { return ShardOf("cart") == "b"; }));
  CHECK(ShardOf("stray") == "b");

  REQUIRE(Within(Seconds(4), [&] { return ShardOf("stray") == "a"; }));
  CHECK(referee.late_children() == 1);
  Settle();
}

}  // namespace
}  // namespace sharder::sim
