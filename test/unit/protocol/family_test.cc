// The decisions for the members of a family.
#include "sharder/protocol/family.h"

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "test/catch.h"
#include "test/unit/protocol/fixtures.h"

namespace sharder {
namespace {

using Story = std::vector<std::string>;

// A cluster of objects, and a ring with the shards "a" and "b".
struct Orchard {
  static constexpr size_t kTenants = 0;  // Main and cluster-scoped.
  static constexpr size_t kApps = 1;     // Main, and listed as controlled too.
  static constexpr size_t kSets = 2;     // Controlled only, like the next.
  static constexpr size_t kPods = 3;

  Site Build() const {
    const RingView ring = RingOf(shards, absl::StrCat("{", settings, R"(, "resources": [
        {"group": "x.example", "resource": "tenants",
         "controlledResources": [{"group": "x.example", "resource": "apps"}]},
        {"group": "x.example", "resource": "apps",
         "controlledResources": [{"group": "x.example", "resource": "sets"},
                                 {"group": "x.example", "resource": "pods"}]}],
        "objectSelector": {"matchExpressions": [{"key": "skip", "operator": "DoesNotExist"}]}})"));
    Site site = Site::Of(std::make_shared<RingView>(ring.spec(), shards), "eu");
    for (size_t resource = 0; resource < apis.size(); ++resource) {
      REQUIRE(site.resources[resource].spec.name == apis[resource].name());
      site.resources[resource].served = true;
      site.resources[resource].api = apis[resource];
    }
    return site;
  }

  // An object on `shard` whose own key as an Object falls to `home`, while both shards are ready.
  ObjectId Add(size_t resource, const std::string& home, const std::string& shard,
               const std::optional<ObjectId>& owner = {}, Labels labels = {}) {
    const RingView ring = RingOf({{"a"}, {"b"}});
    ObjectId id{resource, apis[resource].namespaced ? "shop" : ""};
    do {
      id.name = absl::StrCat("object-", ++names);
    } while (HomeOf(ring, MainKey(ring, "eu", apis[resource], id.ns, id.name), "") != home);
    if (!shard.empty()) labels.emplace_back(keys.shard, shard);
    objects[id] = {.ns = id.ns, .name = id.name, .uid = "uid-" + id.name, .labels = labels};
    if (owner) Adopt(id, *owner);
    return id;
  }

  void Adopt(const ObjectId& child, const ObjectId& owner) {
    objects.at(child).controller =
        OwnerRef{"x.example", apis[owner.resource].kind, owner.name, objects.at(owner).uid};
  }

  Lineage Read(const ObjectId& id) const {
    const Site site = Build();
    Lineage lineage(id.resource, objects.at(id));
    for (size_t reads = 0; const std::optional<ObjectId> next = lineage.Next(site); ++reads) {
      REQUIRE(reads <= objects.size());
      const auto found = objects.find(*next);
      lineage.Add(*next, found == objects.end() ? nullptr : &found->second);
    }
    return lineage;
  }

  // The decisions from the object up to its root. A "+" marks what an owner takes along.
  Story Tell(const ObjectId& id) const {
    Story story;
    for (const Decision& decision : Read(id).Decide(Build())) {
      story.push_back(Told(decision) + (decision.with_owner ? " +" : ""));
    }
    return story;
  }

  const std::vector<ApiResource> apis = {{"x.example", "v1", "tenants", "Tenant", false},
                                         {"x.example", "v1", "apps", "App"},
                                         {"x.example", "v1", "sets", "Set"},
                                         {"x.example", "v1", "pods", "Pod"}};
  const LabelKeys keys = LabelKeys::ForRing("web");
  std::string settings = R"("partitionBy": "RootOwner")";
  std::vector<Shard> shards = {{"a"}, {"b"}};
  std::map<ObjectId, ObjectMeta> objects;
  int names = 0;
};

TEST_CASE_METHOD(Orchard, "a member at any depth goes where its root's key falls") {
  const size_t depth = GENERATE(1, 2, 50);
  ObjectId last = Add(kApps, "a", "a");
  for (size_t level = 1; level < depth; ++level) last = Add(kApps, "b", "a", last);
  const ObjectId newest = Add(kApps, "b", "", last);

  Story expected(depth + 1, "Leave a>a FollowsOwner");
  expected.front() = "Assign >a Unassigned";
  expected.back() = "Leave a>a InPlace";
  CHECK(Tell(newest) == expected);
  CHECK(Read(newest).end() == Lineage::End::kNoOwner);
}

TEST_CASE_METHOD(Orchard, "a cluster-scoped root takes along members of any role") {
  const ObjectId tenant = Add(kTenants, "b", "a");
  const ObjectId set = Add(kSets, "a", "a", Add(kApps, "a", "a", tenant));
  const ObjectId leaf = Add(kApps, "a", "a", set);
  CHECK(Tell(leaf) == Story{"Drain a>b FollowsOwner +", "Move a>b FollowsOwner +",
                            "Drain a>b FollowsOwner +", "Drain a>b Rebalance"});
  for (const Decision& decision : Read(leaf).Decide(Build())) {
    CHECK(decision.notes_next == (decision.action == Action::kDrain));
  }
}

TEST_CASE_METHOD(Orchard, "a cluster-scoped object has no namespaced owner") {
  const ObjectId tenant = Add(kTenants, "b", "b", Add(kApps, "a", "a"));
  CHECK(Tell(tenant) == Story{"Leave b>b InPlace"});
}

TEST_CASE_METHOD(Orchard, "members keep heading for the next shard at each step of a drain") {
  const Labels drained = {{keys.drain, "true"}, {keys.next, "b"}};
  const Labels acknowledged = {{keys.next, "b"}};
  SECTION("the root is being drained") {
    CHECK(Tell(Add(kApps, "a", "a", Add(kApps, "b", "a", {}, drained), drained)) ==
          Story{"Wait a>b Draining +", "Wait a>b Draining"});
  }
  SECTION("the root has been let go of") {
    CHECK(Tell(Add(kApps, "a", "a", Add(kApps, "b", "", {}, acknowledged), drained)) ==
          Story{"Wait a>b Draining +", "Assign >b Unassigned"});
  }
  SECTION("a member has arrived before its root") {
    CHECK(Tell(Add(kApps, "a", "b", Add(kApps, "b", "", {}, acknowledged))) ==
          Story{"Leave b>b FollowsOwner +", "Assign >b Unassigned"});
  }
  SECTION("the drain is no longer needed") {
    CHECK(Tell(Add(kApps, "b", "a", Add(kApps, "a", "a", {}, drained), drained)) ==
          Story{"Withdraw a>a DrainNotNeeded +", "Withdraw a>a DrainNotNeeded"});
  }
}

TEST_CASE_METHOD(Orchard, "a family fails over behind a fence, and waits out the grace period") {
  const ObjectId pod = Add(kPods, "a", "a", Add(kApps, "a", "a", Add(kApps, "a", "a")));
  shards[0].away = true;
  CHECK(Tell(pod) ==
        Story{"Leave a>a FollowsOwner", "Leave a>a FollowsOwner", "Leave a>a InPlace"});
  shards[0] = {.name = "a", .state = ShardState::kDead};
  CHECK(Tell(pod) == Story{"Move a>b ShardDead fenced +", "Move a>b ShardDead fenced +",
                           "Move a>b ShardDead fenced"});
  shards[1].state = ShardState::kDead;
  CHECK(Tell(pod) == Story(3, "Wait a> NoShard"));
}

TEST_CASE_METHOD(Orchard, "a member on a live shard is drained even if its root fails over") {
  shards.push_back({.name = "c", .state = ShardState::kDead});
  CHECK(Tell(Add(kApps, "a", "a", Add(kApps, "b", "c"))) ==
        Story{"Drain a>b FollowsOwner +", "Move c>b ShardDead fenced"});
}

TEST_CASE_METHOD(Orchard, "an object that is adopted or orphaned changes family by a drain") {
  const ObjectId app = Add(kApps, "a", "a");
  const ObjectId pod = Add(kPods, "a", "a", app);
  Adopt(app, Add(kTenants, "b", "b"));
  CHECK(Tell(pod) ==
        Story{"Move a>b FollowsOwner +", "Drain a>b FollowsOwner", "Leave b>b InPlace"});

  objects[app].labels = objects[pod].labels = {{keys.shard, "b"}};
  objects[app].controller.reset();
  CHECK(Tell(pod) == Story{"Move b>a FollowsOwner +", "Drain b>a Rebalance"});
}

TEST_CASE_METHOD(Orchard, "an object whose owner is missing is a root") {
  const ObjectId owner = Add(kApps, "a", "a");
  const ObjectId leaf = Add(kApps, "a", "b", Add(kApps, "b", "b", owner));
  SECTION("it is deleted") { objects.erase(owner); }
  SECTION("a later object has its name") { objects[owner].uid = "another"; }
  CHECK(Tell(leaf) == Story{"Leave b>b FollowsOwner", "Leave b>b InPlace"});
  CHECK(Read(leaf).end() == Lineage::End::kMissingOwner);
}

TEST_CASE_METHOD(Orchard, "a controller of a resource outside the ring is not read") {
  const ObjectId app = Add(kApps, "b", "b");
  objects[app].controller = OwnerRef{"other.example", "App", "elsewhere", "uid"};
  CHECK_FALSE(Lineage(kApps, objects[app]).Next(Build()));
  CHECK(Tell(app) == Story{"Leave b>b InPlace"});
}

TEST_CASE_METHOD(Orchard, "each object on a cycle is a root, and keeps what hangs from it") {
  const int length = GENERATE(1, 2, 5);
  std::vector<ObjectId> cycle;
  cycle.reserve(length);
  const auto home = [](int index) { return std::string(index % 2 == 0 ? "a" : "b"); };
  for (int index = 0; index < length; ++index) cycle.push_back(Add(kApps, home(index), ""));
  for (int index = 0; index < length; ++index) Adopt(cycle[index], cycle[(index + 1) % length]);

  for (int index = 0; index < length; ++index) {
    const std::string assigned = "Assign >" + home(index) + " Unassigned";
    CHECK(Tell(cycle[index]) == Story{assigned});
    const ObjectId tail = Add(kApps, home(index + 1), "", cycle[index]);
    CHECK(Tell(tail) == Story{assigned + " +", assigned});
    CHECK(Read(tail).end() == Lineage::End::kCycle);
  }
}

TEST_CASE_METHOD(Orchard, "below an owner that is not selected, only main objects are placed") {
  const ObjectId skipped = Add(kApps, "a", "a", Add(kTenants, "a", "a"), {{"skip", "yes"}});
  const ObjectId set = Add(kSets, "b", "", skipped);
  CHECK(Tell(Add(kPods, "b", "", set)) ==
        Story{"Leave > NotSelected", "Leave > NotSelected", "Leave a> NotSelected"});
  CHECK(Tell(Add(kApps, "b", "", skipped)).front() == "Assign >b Unassigned");
  CHECK(Tell(Add(kApps, "b", "", set)).front() == "Assign >b Unassigned");
}

TEST_CASE_METHOD(Orchard, "a member in a namespace that is not selected is left alone") {
  const ObjectId app = Add(kApps, "a", "", Add(kTenants, "a", "a"));
  objects[app].ns = "kube-system";
  CHECK(Tell(app) == Story{"Leave > NotSelected", "Leave a>a InPlace"});
}

TEST_CASE_METHOD(Orchard, "a controlled object with no controller is the root of nothing") {
  const ObjectId set = Add(kSets, "a", "");
  CHECK(Tell(Add(kApps, "b", "", set)) == Story{"Assign >b Unassigned", "Leave > NoController"});
  // Its controlled children still stay together, by its key.
  CHECK(Tell(Add(kPods, "b", "", set)).front() == "Assign >a Unassigned");
}

TEST_CASE_METHOD(Orchard, "only the root's pin counts") {
  const ObjectId root = Add(kApps, "a", "a");
  const ObjectId member = Add(kApps, "a", "a", root, {{keys.pin, "b"}});
  CHECK(Tell(member) == Story{"Leave a>a FollowsOwner", "Leave a>a InPlace"});

  objects[root].labels.emplace_back(keys.pin, "b");
  CHECK(Tell(Add(kApps, "a", "a", root, {{keys.pin, "a"}})) ==
        Story{"Drain a>b FollowsOwner +", "Drain a>b Pinned"});
}

TEST_CASE_METHOD(Orchard, "a cordon moves the whole family, unless no other shard is left") {
  const ObjectId member = Add(kApps, "a", "a", Add(kApps, "a", "a", {}, {{keys.pin, "a"}}));
  shards[0].cordoned = true;
  CHECK(Tell(member) == Story{"Drain a>b FollowsOwner +", "Drain a>b Cordoned"});
  shards[1].cordoned = true;
  CHECK(Tell(member) == Story{"Leave a>a FollowsOwner", "Leave a>a Pinned"});
}

TEST_CASE_METHOD(Orchard,
                 "a pause holds families and adoptions, but no pin, cordon or new member") {
  settings += R"(, "paused": true)";
  const ObjectId root = Add(kApps, "b", "a");
  const ObjectId member = Add(kApps, "b", "a", root);
  CHECK(Tell(member) == Story{"Leave a>a FollowsOwner", "Leave a>b Paused"});
  CHECK(Tell(Add(kApps, "b", "", root)).front() == "Assign >a Unassigned");
  CHECK(Tell(Add(kPods, "b", "b", Add(kApps, "b", "b", root))) ==
        Story{"Leave b>b FollowsOwner", "Leave b>a Paused", "Leave a>b Paused"});

  SECTION("a pin") { objects[root].labels.emplace_back(keys.pin, "b"); }
  SECTION("a cordon") { shards[0].cordoned = true; }
  CHECK(Tell(member).front() == "Drain a>b FollowsOwner +");
}

TEST_CASE_METHOD(Orchard, "a new member joins its owner where it is, even in mid-drain") {
  const ObjectId root = Add(kApps, "b", "a", {}, {{keys.drain, "true"}});
  const ObjectId set = Add(kSets, "b", "a", root);
  CHECK(Tell(Add(kPods, "b", "", root)).front() == "Assign >a Unassigned");
  CHECK(Tell(Add(kPods, "b", "", set)).front() == "Assign >a Unassigned");
  CHECK(Tell(Add(kApps, "b", "", root, {{keys.next, "b"}})).front() == "Assign >b Unassigned +");
}

TEST_CASE_METHOD(Orchard, "a lead time orders the moves of main objects, and leaves their keys") {
  settings = R"("childrenLeadTime": "1s")";
  const ObjectId staying = Add(kTenants, "a", "a");
  const ObjectId moving = Add(kTenants, "b", "a");
  CHECK(Tell(Add(kPods, "a", "a", Add(kApps, "b", "a", moving))) ==
        Story{"Move a>b FollowsOwner +", "Drain a>b Rebalance +", "Drain a>b Rebalance"});
  CHECK(Tell(Add(kPods, "b", "a", Add(kApps, "a", "a", moving))) ==
        Story{"Leave a>a FollowsOwner", "Leave a>a InPlace", "Drain a>b Rebalance"});
  CHECK(Tell(Add(kApps, "b", "a", staying)).front() == "Drain a>b Rebalance");
  CHECK(Tell(Add(kApps, "a", "a", staying, {{keys.pin, "b"}})).front() == "Drain a>b Pinned");

  // A controlled resource owns nothing, and one that is only a main resource has no owner.
  CHECK(Tell(Add(kPods, "a", "a", Add(kSets, "a", "a", moving))).size() == 1);
  CHECK(Tell(Add(kTenants, "b", "a", moving)) == Story{"Drain a>b Rebalance"});
}

TEST_CASE_METHOD(Orchard, "a lead time takes a family along with its namespace or cluster") {
  const std::string partition = GENERATE("Namespace", "Cluster");
  settings = absl::StrCat(R"("childrenLeadTime": "0s", "partitionBy": ")", partition, "\"");
  const std::string to = HomeOf(Build().ring(), partition == "Cluster" ? "eu" : "eu/shop", "");
  const std::string from = to == "a" ? "b" : "a";
  const std::string route = absl::StrCat(from, ">", to);
  const ObjectId pod = Add(kPods, "a", from, Add(kApps, "a", from, Add(kApps, "b", from)));
  CHECK(Tell(pod) == Story{"Move " + route + " FollowsOwner +", "Drain " + route + " Rebalance +",
                           "Drain " + route + " Rebalance"});
  CHECK(Read(pod).Decide(Build()).back().notes_next);
}

}  // namespace
}  // namespace sharder
