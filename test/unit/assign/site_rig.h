// One site on a simulated cluster, with no watch and no sweep: the test says what the Assigner
// sees. ConfigMaps are owners and Secrets their children. Shards "a" and "b" are alive, and "dead"
// is not.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sharder/assign/write/assigner.h"
#include "sharder/protocol/decide.h"
#include "test/catch.h"
#include "test/sim/api_server.h"
#include "test/sim/process.h"

namespace sharder {

inline constexpr size_t kOwners = 0;
inline constexpr size_t kChildren = 1;
using Strings = std::vector<std::string>;

// Fences what the test says, and no more.
struct ScriptedMembership : Membership {
  bool Configure(const RingSpec& /*spec*/) override { return true; }
  std::string HowToStartShard() const override { return ""; }
  bool synced() const override { return true; }
  const std::vector<Shard>& shards() const override { return all; }
  std::vector<Problem> Problems() const override { return {}; }
  bool IsFenced(const std::string& shard) const override { return fenced.contains(shard); }
  bool RequestFence(const std::string& shard, const std::string& /*cluster*/) override {
    requested.insert(shard);
    return IsFenced(shard);
  }
  std::string WhyNotFenced(const std::string& /*shard*/) const override {
    return "the test says no";
  }
  void NoteProgress(const std::string& /*shard*/, const std::string& /*cluster*/) override {}
  bool MayBeRunning(const std::string& shard) const override { return !fenced.contains(shard); }

  std::vector<Shard> all = {{"a"}, {"b"}, {"dead", ShardState::kDead}};
  std::set<std::string> fenced;
  std::set<std::string> requested;
};

struct SiteRig : SiteListener {
  // After a change of `spec` or of the shards.
  void ApplyRing() { context.current = MakeSite(); }
  std::shared_ptr<const Site> MakeSite() const {
    Site site = Site::Of(std::make_shared<const RingView>(spec, membership.all), "");
    site.resources[kOwners] = {spec.resources[kOwners], "", true, sim::ConfigMapResource()};
    site.resources[kChildren] = {spec.resources[kChildren], "", true, SecretResource()};
    return std::make_shared<const Site>(site);
  }
  const LabelKeys& keys() const { return context.ring().keys(); }

  // A ConfigMap whose key falls to `home`, and that is labelled `shard` unless that is empty.
  ObjectMeta Owner(const std::string& home, const std::string& shard = "") {
    ObjectMeta owner{.ns = "ns"};
    do {
      owner.name = absl::StrCat("owner-", ++names);
    } while (HomeOf(context.ring(), context.site().KeyOf(kOwners, owner), "") != home);
    return Create(kOwners, owner.name, shard, {});
  }
  ObjectMeta Child(const std::string& name, const ObjectMeta& owner,
                   const std::string& shard = "") {
    const Json reference = Json::Object({{"apiVersion", "v1"},
                                         {"kind", "ConfigMap"},
                                         {"name", owner.name},
                                         {"uid", owner.uid},
                                         {"controller", true}});
    return Create(kChildren, name, shard, {{"ownerReferences", Json::Array({reference})}});
  }
  ObjectMeta Create(size_t resource, const std::string& name, const std::string& shard,
                    Json::Members metadata) {
    metadata.emplace_back("name", name);
    metadata.emplace_back("namespace", "ns");
    if (!shard.empty()) metadata.emplace_back("labels", Json::Object({{keys().shard, shard}}));
    const Json object = Json::Object({{"metadata", Json::Object(metadata)}});
    return server.store().Create(context.site().api(resource), object.text()).value()->meta();
  }
  // Somebody else's write. A null value removes the label.
  ObjectMeta Label(const ObjectMeta& object, const Json::Members& labels) {
    const Json patch =
        Json::Object({{"metadata", Json::Object({{"labels", Json::Object(labels)}})}});
    return server.store().Patch(ApiOf(object), "ns", object.name, patch.text()).value()->meta();
  }
  ObjectMeta Acknowledge(const ObjectMeta& owner) {
    return Label(owner, {{keys().shard, nullptr}, {keys().drain, nullptr}});
  }

  static size_t ResourceOf(const ObjectMeta& object) {
    return object.controller ? kChildren : kOwners;
  }
  const ApiResource& ApiOf(const ObjectMeta& object) const {
    return context.site().api(ResourceOf(object));
  }
  ObjectMeta Stored(const ObjectMeta& object) {
    return server.store().Get(ApiOf(object), "ns", object.name)->meta();
  }
  std::string ShardOf(const ObjectMeta& object) {
    return std::string(sharder::ShardOf(context.ring(), Stored(object)));
  }

  // As the watch would.
  void Show(const ObjectMeta& object) { REQUIRE(assigner.OnUpdated(ResourceOf(object), object)); }
  const Item* ItemOf(const ObjectMeta& object) const {
    const auto found = assigner.queue().items().find(ObjectId::Of(ResourceOf(object), object));
    return found == assigner.queue().items().end() ? nullptr : &found->second;
  }
  [[nodiscard]] bool Reaches(const ObjectMeta& object, ItemState state) {
    return world.RunUntil([&] { return ItemOf(object) && ItemOf(object)->state() == state; });
  }
  void WorkOff() {
    REQUIRE(world.RunUntil([&] { return assigner.queue().items().empty(); }));
  }

  // While the Handle lives, requests with this method for this object meet this fate.
  Handle Doom(const std::string& method, const ObjectMeta& object, const sim::Fate& doom) {
    return network.Intercept([=](sim::Call& call, sim::Fate& fate) {
      if (call.request.method == method && NameIn(call) == object.name) fate = doom;
    });
  }
  static std::string NameIn(const sim::Call& call) {
    return std::string(call.path().substr(call.path().rfind('/') + 1));
  }

  void OnChildrenWanted(const ObjectId& owner, const std::string& /*shard*/) override {
    searched_owners.push_back(owner.name);
  }
  void OnStraysWanted(size_t /*resource*/) override { ++strays_wanted; }
  void OnRefused(size_t /*resource*/) override { ++refusals; }
  void OnListRecovered() override { ++recoveries; }

  sim::World world;
  sim::Network network{world};
  sim::ApiServer server{network, "cluster"};
  sim::Process process{network, "sharder"};
  std::shared_ptr<ApiClient> client = ApiClient::Create(process, {.endpoint = {server.url()}});
  Strings sent;  // "GET name", "PATCH name"
  Handle recording = network.Intercept([this](sim::Call& call, sim::Fate&) {
    sent.push_back(
        absl::StrCat(call.is_watch() ? "WATCH" : call.request.method, " ", NameIn(call)));
  });
  Strings searched_owners;
  int strays_wanted = 0;
  int refusals = 0;
  int recoveries = 0;
  int names = 0;

  RingSpec spec{.name = "web",
                .resources = {{sim::ConfigMapResource().name(), Role::kMain},
                              {SecretResource().name(), Role::kControlled}}};
  ScriptedMembership membership;
  DrainBudget budget{[] {}};
  Throttle throttle{*client, {.concurrent_moves = 100}};
  SiteContext context{process, *client, throttle, *this, {}, MakeSite()};
  Assigner assigner{context, membership, budget};
};

}  // namespace sharder
