#include "sharder/protocol/decide.h"

#include "test/unit/protocol/fixtures.h"

namespace sharder {

TEST_CASE("an owner is assigned, drained off a live shard and moved off a dead one") {
  const RingView ring = RingOf({{"a"}, {"b"}, {"c", ShardState::kDead}});
  const std::string key = KeyOn(ring, "b");
  const Labels draining = {{ring.keys().drain, ""}};
  const auto decide = [&](const std::string& shard, const Labels& labels = {}) {
    return Told(DecideMain(ring, ObjectOn(ring, shard, labels), key));
  };
  CHECK(decide("") == "Assign >b Unassigned");
  CHECK(decide("b") == "Leave b>b InPlace");
  CHECK(decide("a") == "Drain a>b Rebalance");
  CHECK(decide("a", draining) == "Wait a>b Draining");
  CHECK(decide("b", draining) == "Withdraw b>b DrainNotNeeded");
  CHECK(decide("c", draining) == "Move c>b ShardDead fenced");
  CHECK(decide("ghost") == "Move ghost>b ShardUnknown fenced");
}

TEST_CASE("with no shard available, objects wait where they are") {
  const RingView ring = RingOf({{"a", ShardState::kOrphaned}});
  CHECK(Told(DecideMain(ring, ObjectOn(ring, "a"), "key")) == "Wait a> NoShard");
}

TEST_CASE("a pause stops drains for balance and nothing else") {
  const RingView ring =
      RingOf({{"a"}, {"b"}, {.name = "c", .cordoned = true}}, R"({"paused": true})");
  const std::string key = KeyOn(ring, "b");
  const auto decide = [&](const std::string& shard, const Labels& labels = {}) {
    return Told(DecideMain(ring, ObjectOn(ring, shard, labels), key));
  };
  CHECK(decide("a") == "Leave a>b Paused");
  CHECK(decide("a", {{ring.keys().drain, "true"}}) == "Withdraw a>b DrainNotNeeded");
  CHECK(decide("") == "Assign >b Unassigned");
  CHECK(decide("gone") == "Move gone>b ShardUnknown fenced");
  CHECK(decide("c") == "Drain c>b Cordoned");
  CHECK(decide("b", {{ring.keys().pin, "a"}}) == "Drain b>a Pinned");
}

TEST_CASE("a pin holds only while its shard takes objects") {
  const RingView ring =
      RingOf({{"a"}, {"b"}, {.name = "c", .cordoned = true}, {"d", ShardState::kDead}});
  const std::string key = KeyOn(ring, "b");
  CHECK(HomeOf(ring, key, "a") == "a");
  for (const char* pin : {"c", "d", "ghost", ""}) CHECK(HomeOf(ring, key, pin) == "b");
}

TEST_CASE("the last available shard is not emptied") {
  const RingView ring = RingOf({{.name = "a", .cordoned = true}, {"b", ShardState::kDead}});
  CHECK(Told(DecideMain(ring, ObjectOn(ring, "a"), "key")) == "Leave a>a InPlace");
}

TEST_CASE("cordoning the last shard sends nothing back to one that was emptied") {
  const RingView ring = RingOf({{.name = "a", .cordoned = true}, {.name = "b", .cordoned = true}});
  CHECK(Told(DecideMain(ring, ObjectOn(ring, "b"), KeyOn(ring, "a"))) == "Leave b>a AllCordoned");
}

TEST_CASE("nothing is drained off or onto a shard that is away") {
  const RingView ring = RingOf({{"a", ShardState::kExpired, /*away=*/true}, {"b"}});
  CHECK(Told(DecideMain(ring, ObjectOn(ring, "a"), KeyOn(ring, "b"))) == "Wait a>b ShardAway");
  CHECK(Told(DecideMain(ring, ObjectOn(ring, "b"), KeyOn(ring, "a"))) == "Wait b>a TargetAway");
}

TEST_CASE("a child has its owner's current shard") {
  const RingView ring = RingOf({{"a"}, {"b"}, {"c", ShardState::kDead}});
  const std::string key = KeyOn(ring, "b");
  const auto decide = [&](const std::string& shard, const std::optional<ObjectMeta>& owner) {
    ObjectMeta child = ObjectOn(ring, shard);
    child.controller = OwnerRef{"", "ConfigMap", "cart", "uid-1"};
    return Told(DecideChild(ring, child, key, owner ? &*owner : nullptr));
  };
  const ObjectMeta draining = ObjectOn(ring, "a", {{ring.keys().drain, "true"}});
  CHECK(decide("", draining) == "Assign >a Unassigned");
  CHECK(decide("a", draining) == "Leave a>a FollowsOwner");
  CHECK(decide("a", ObjectOn(ring, "")) == "Wait a>b OwnerUnassigned");
  CHECK(decide("a", ObjectOn(ring, "b")) == "Move a>b FollowsOwner");
  CHECK(decide("c", ObjectOn(ring, "c")) == "Move c>b ShardDead fenced");
  CHECK(decide("a", ObjectOn(ring, "c")) == "Wait a>b OwnerUnassigned");
  CHECK(decide("a", std::nullopt) == "Move a>b Rebalance");
  CHECK(Told(DecideChild(ring, ObjectOn(ring, ""), key, nullptr)) == "Leave > NoController");
}

TEST_CASE("a namespaced child of a cluster-scoped owner has its owner's key") {
  const RingView ring = RingOf({{"a"}});
  ObjectMeta child = ObjectOn(ring, "");
  child.controller = OwnerRef{"", "Namespace", "team-a", "uid"};
  CHECK(ChildKey(ring, "", child, &NamespaceResource()) == "/Namespace//team-a");
  CHECK(ChildKey(ring, "eu-1", child, nullptr) == "eu-1//Namespace/shop/team-a");
}

}  // namespace sharder
