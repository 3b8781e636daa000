// The admin API's answers for a ring that moves whole families.
#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "test/catch.h"
#include "test/unit/admin/admin_rig.h"

namespace sharder {
namespace {

using Catch::Contains;

// Objects are listed by name, ConfigMaps before Secrets. A name that begins with "s" is a Secret's.
struct FamilyRig : AdminRig {
  FamilyRig() {
    Edit(R"({"partitionBy": "RootOwner",
             "objectSelector": {"matchExpressions": [{"key": "skip", "operator": "DoesNotExist"}]}})");
    eu.LimitPages(3);
  }

  // Both changes the ring and tells the leader of it.
  void Edit(const std::string& patch) {
    const auto edited =
        control.store().Patch(RingResource(), "", "web", absl::StrCat(R"({"spec": )", patch, "}"));
    spec = ParseRing(edited.value()->whole(), Selector()).value();
  }

  static const ApiResource& ResourceOf(const std::string& name) {
    return name[0] == 's' ? SecretResource() : sim::ConfigMapResource();
  }

  // Its name begins with `prefix`, and its own key as a ConfigMap falls to `home`.
  std::string Add(const std::string& prefix, const std::string& home, const std::string& shard,
                  const std::string& owner = "", Json::Members labels = {}) {
    const std::string name = NameOn(home, prefix);
    if (!shard.empty()) labels.emplace_back(keys.shard, shard);
    const Json object = Json::Object({{"metadata", Metadata(name, labels)}});
    REQUIRE(eu.store().Create(ResourceOf(name), object.text()).ok());
    if (!owner.empty()) Adopt(name, owner);
    return name;
  }

  void Adopt(const std::string& child, const std::string& owner) {
    const Json reference =
        ReferenceTo(ResourceOf(owner), *eu.store().Get(ResourceOf(owner), "ns", owner));
    const Json patch =
        Json::Object({{"metadata", Json::Object({{"ownerReferences", Json::Array({reference})}})}});
    REQUIRE(eu.store().Patch(ResourceOf(child), "ns", child, patch.text()).ok());
  }

  void Delete(const std::string& name) {
    REQUIRE(eu.store().Delete(ResourceOf(name), "ns", name).ok());
  }

  api::ExplainResponse Explained(const std::string& name) {
    api::ExplainRequest request;
    request.set_resource(ResourceOf(name).resource);
    request.set_namespace_("ns");
    request.set_name(name);
    return Ask(Explain, request).value();
  }

  std::string Notes(const std::string& name) { return absl::StrJoin(Explained(name).notes(), " "); }
  std::string Counts() { return RingStatus().objects().ShortDebugString(); }
};

TEST_CASE_METHOD(FamilyRig, "members are counted with their root, in whatever order they come") {
  const std::string root = Add("m", "b", "a", "", {{keys.pin, "a"}});
  Add("a", "b", "a", Add("s", "b", "a", Add("z", "b", "a", Add("b", "b", "a", root))));
  CHECK(Counts() == "total: 5 in_place: 5");
  CHECK(RingStatus().shards(0).objects().ShortDebugString() ==
        "main: 4 controlled: 1 pinned: 5 target: 5");
  CHECK(RingStatus().settled());
  CHECK(eu.CountRequests("get", "configmaps") + eu.CountRequests("get", "secrets") == 0);

  Add("c", "b", "b", root);
  CHECK(Counts() == "total: 6 in_place: 5 moving: 1");
  CHECK_FALSE(RingStatus().settled());
}

TEST_CASE_METHOD(FamilyRig, "thousands of members that come before their owners are all counted") {
  eu.LimitPages(0);
  const std::string root = Add("z", "a", "a");
  for (int i = 0; i < 1100; ++i) Add("a", "b", "a", Add("b", "b", "a", root));
  CHECK(Counts() == "total: 2201 in_place: 2201");
}

TEST_CASE_METHOD(FamilyRig, "a count agrees with the explanation of each object, in any tangle") {
  std::mt19937 random(GENERATE(range(1, 13)));
  const auto one_of = [&](const std::vector<std::string>& choices) {
    return choices[random() % choices.size()];
  };
  if (random() % 3 == 0) {
    spec.partition_by = PartitionBy::kObject;
    spec.children_lead_time = absl::Seconds(1);
    spec.resources[0].listed_both_ways = true;
  }
  std::vector<std::string> names;
  for (int i = 0; i < 30; ++i) {
    Json::Members labels;
    if (random() % 8 == 0) labels.emplace_back("skip", "yes");
    if (random() % 4 == 0) labels.emplace_back(keys.pin, one_of({"a", "b"}));
    names.push_back(Add(one_of({"a", "m", "s", "z"}), one_of({"a", "b"}),
                        one_of({"a", "b", "a", "b", "", "ghost"}), "", labels));
  }
  for (const std::string& name : names) {
    if (random() % 10 != 0) Adopt(name, one_of(names));
  }
  Delete(names.back());
  names.pop_back();

  std::map<std::string, uint32_t> moves;
  uint32_t total = 0;
  for (const std::string& name : names) {
    const api::ExplainResponse object = Explained(name);
    if (object.desired_shard().empty()) continue;
    ++total;
    if (object.current_shard() == object.desired_shard()) continue;
    ++moves[object.current_shard() + ">" + object.desired_shard()];
  }
  const api::PlanResponse plan = Ask(Plan).value();
  std::map<std::string, uint32_t> planned;
  for (const auto& move : plan.moves()) planned[move.from() + ">" + move.to()] = move.objects();
  CHECK(plan.total() == total);
  CHECK(planned == moves);
}

TEST_CASE_METHOD(FamilyRig, "a pause holds a family, and an adopted member with its own children") {
  Edit(R"({"paused": true})");
  Add("a", "a", "a", Add("m", "b", "a"));
  Add("s", "a", "b", Add("b", "b", "b", Add("n", "a", "a")));
  CHECK(Counts() == "total: 5 in_place: 1 held: 4");
  CHECK(RingStatus().settled());
}

TEST_CASE_METHOD(FamilyRig, "a plan counts the families that it drains") {
  spec.max_concurrent_drains = 2;
  spec.children_lead_time = absl::Milliseconds(1500);
  for (int i = 0; i < 3; ++i) Add("s", "b", "a", Add("a", "b", "a", Add("m", "a", "a")));
  Add("a", "a", "b", Add("m", "b", "b"));
  api::PlanRequest request;
  CHECK(Ask(Plan, request)->moved() == 0);

  request.add_cordon("a");
  const api::PlanResponse plan = Ask(Plan, request).value();
  CHECK(plan.moved() == 9);
  CHECK(plan.drained_families() == 3);
  CHECK_THAT(absl::StrJoin(plan.notes(), " "),
             Contains("3 families would be drained; each counts as one drain") &&
                 Contains("arrives 1.5s after its last child"));

  request.clear_cordon();
  request.add_remove("a");
  CHECK(Ask(Plan, request)->moved() == 9);
  CHECK(Ask(Plan, request)->drained_families() == 0);
}

TEST_CASE_METHOD(FamilyRig, "an object that waits for its family between shards is no problem") {
  const std::string root = Add("m", "b", "", "", {{keys.next, "b"}});
  const std::string member = Add("a", "a", "", root, {{keys.next, "b"}});
  CHECK(Counts() == "total: 2 unassigned: 2 between_shards: 2");
  CHECK(RingStatus().unsettled_reasons(0) == "2 objects between shards");
  CHECK(Explained(member).between_shards());
  CHECK(Ask(ListProblems)->problems().empty());

  for (Shard& shard : shards) shard.state = ShardState::kDead;
  CHECK(Ask(ListProblems)->problems_size() == 2);
}

TEST_CASE_METHOD(FamilyRig, "problems name each member that has no live shard") {
  const std::string root = Add("z", "a", "a");
  const std::vector<std::string> lost = {Add("a", "a", "", root), Add("b", "a", "", root),
                                         Add("c", "a", "ghost", root)};
  const api::ListProblemsResponse found = Ask(ListProblems).value();
  std::map<std::string, std::string> kinds;
  for (const api::Problem& problem : found.problems()) kinds[problem.object()] = problem.kind();
  CHECK(kinds == std::map<std::string, std::string>{{"ns/" + lost[0], "Unassigned"},
                                                    {"ns/" + lost[1], "Unassigned"},
                                                    {"ns/" + lost[2], "NoLiveShard"}});
}

TEST_CASE_METHOD(FamilyRig, "an explanation has each link up to the root, and the root's key") {
  spec.max_concurrent_drains = 1;
  spec.children_lead_time = absl::Seconds(2);
  const std::string root = Add("m", "b", "a");
  const std::string secret = Add("s", "a", "a", root);
  const std::string leaf = Add("a", "a", "a", secret, {{keys.pin, "a"}});

  const api::ExplainResponse explained = Explained(leaf);
  std::vector<std::string> chain;
  for (const api::Relative& link : explained.chain()) {
    chain.push_back(absl::StrCat(link.resource(), " ", link.object(), " ", link.action(), " ",
                                 link.desired_shard(), link.follows_owner() ? " follows" : ""));
  }
  CHECK(chain == std::vector<std::string>{"configmaps ns/" + leaf + " Drain b follows",
                                          "secrets ns/" + secret + " Move b follows",
                                          "configmaps ns/" + root + " Drain b"});
  CHECK(explained.owner() == "Secret/" + secret);
  CHECK(explained.key() == "eu//ConfigMap/ns/" + root);
  CHECK(explained.hash_shard() == "b");
  CHECK(explained.pin().empty());
  CHECK_THAT(Notes(leaf), Contains("The pin of configmaps ns/" + leaf + " to a has no effect") &&
                              Contains("pin configmaps ns/" + root + " instead") &&
                              Contains("Its family's drain waits for room") &&
                              Contains("arrives 2s after"));

  ring.problems.push_back({.kind = ProblemKind::kDrainStuck,
                           .message = "the root is stuck",
                           .resource = "configmaps",
                           .object = "ns/" + root});
  CHECK_THAT(Notes(leaf), Contains("the root is stuck"));

  eu.Deny("get", "secrets");
  api::ExplainRequest request;
  request.set_resource("configmaps");
  request.set_namespace_("ns");
  request.set_name(leaf);
  CHECK_THAT(std::string(Ask(Explain, request).status().message()), Contains("cannot get secrets"));
}

TEST_CASE_METHOD(FamilyRig, "an explanation says why the root is the root") {
  const std::string root = Add("m", "b", "b");
  const std::string leaf = Add("a", "a", "b", root);
  std::string why = "NoOwner: it has no controller";
  SECTION("no owner") {}
  SECTION("a missing owner") {
    const std::string gone = Add("g", "a", "a");
    Adopt(root, gone);
    Delete(gone);
    why = "MissingOwner: its controller, ConfigMap/" + gone + ", is gone";
  }
  SECTION("a cycle") {
    Adopt(root, Add("c", "a", "a", root));
    why = "Cycle: it is on a cycle of owner references";
  }
  SECTION("an owner that is not selected") {
    const std::string skipped = Add("k", "a", "a", Add("l", "a", "a"), {{"skip", "yes"}});
    Adopt(root, skipped);
    why = "OwnerNotInRing: its controller, ConfigMap/" + skipped + ", is left alone by the ring";
    CHECK(Explained(skipped).root_reason() == "NotSelected");
    CHECK_THAT(Notes(Add("s", "a", "", Add("s", "a", "", skipped))),
               Contains("Its root's labels do not match"));
  }
  const api::ExplainResponse explained = Explained(leaf);
  REQUIRE(explained.chain_size() == 2);
  CHECK(explained.chain(1).object() == "ns/" + root);
  CHECK(explained.root_reason() + ": " + explained.root_description() == why);
  CHECK(explained.desired_shard() == "b");
}

TEST_CASE_METHOD(FamilyRig, "with only a lead time, a main member keeps its own key and pin") {
  spec.partition_by = PartitionBy::kObject;
  spec.children_lead_time = absl::ZeroDuration();
  spec.resources[0].listed_both_ways = true;
  const std::string member = Add("a", "a", "b", Add("m", "a", "a"), {{keys.pin, "b"}});
  const api::ExplainResponse explained = Explained(Add("s", "a", "b", member));
  CHECK(explained.chain_size() == 3);
  CHECK(explained.key() == "eu//ConfigMap/ns/" + member);
  CHECK(explained.pin() == "b");
  CHECK(explained.notes().empty());
  CHECK(Counts() == "total: 3 in_place: 3");
  CHECK(RingStatus().settings().has_children_lead_time_seconds());
}

}  // namespace
}  // namespace sharder
