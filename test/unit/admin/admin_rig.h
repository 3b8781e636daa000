// A leader that stands still: its ring "web" and its clusters are what the test says they are.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sharder/admin/answers.h"
#include "sharder/protocol/decide.h"
#include "sharder/protocol/ring.h"
#include "test/catch.h"
#include "test/sim/api_server.h"
#include "test/sim/process.h"

namespace sharder {

class AdminRig : public Sharder {
 public:
  AdminRig() {
    REQUIRE(control.store()
                .Create(RingResource(), R"({"metadata": {"name": "web"}, "spec": {"resources": [
                  {"group": "", "resource": "configmaps",
                   "controlledResources": [{"group": "", "resource": "secrets"}]}]}})")
                .ok());
    const sim::ObjectPtr stored = control.store().Get(RingResource(), "", "web");
    ring.uid = stored->meta().uid;
    spec = *ParseRing(stored->whole(), Selector());
    AddShard("a");
    AddShard("b");
  }

  // Both creates the Lease and tells the leader of it.
  void AddShard(const std::string& name) {
    shards.push_back({.name = name,
                      .lease_namespace = "ns",
                      .lease_name = name,
                      .lease_uid = CreateLease(name)->meta().uid});
  }

  sim::ObjectPtr CreateLease(const std::string& name) {
    const Json lease =
        Json::Object({{"metadata", Metadata(name, {{std::string(kRingLabel), "web"}})},
                      {"spec", Json::Object({{"holderIdentity", name}})}});
    return *control.store().Create(LeaseResource(), lease.text());
  }

  sim::ApiServer& AddCluster(const std::string& name) {
    auto& server = *(clusters[name] = std::make_unique<sim::ApiServer>(network, name));
    ring.clusters.push_back({.cluster = name});
    clients[name] = ApiClient::Create(env, {.endpoint = {.url = server.url()}});
    return server;
  }

  // A ConfigMap in "eu" whose key falls to `home`, and that is labelled `shard`.
  sim::ObjectPtr Owner(const std::string& home, const std::string& shard, Json::Members labels = {},
                       const std::string& cluster = "eu") {
    const std::string name = NameOn(home, "site", cluster);
    if (!shard.empty()) labels.emplace_back(keys.shard, shard);
    const Json object = Json::Object({{"metadata", Metadata(name, labels)}});
    return *clusters[cluster]->store().Create(sim::ConfigMapResource(), object.text());
  }

  void Child(const sim::ObjectPtr& owner, const std::string& shard) {
    const Json reference = ReferenceTo(sim::ConfigMapResource(), *owner);
    const Json metadata = Json::Object({{"namespace", "ns"},
                                        {"name", owner->meta().name},
                                        {"labels", Json::Object({{keys.shard, shard}})},
                                        {"ownerReferences", Json::Array({reference})}});
    REQUIRE(
        eu.store().Create(SecretResource(), Json::Object({{"metadata", metadata}}).text()).ok());
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Ask(Pending (*answer)(const Backend&, const Request&, Instant,
                                                 Reply<Response>),
                               Request request = {}, absl::Duration timeout = absl::Minutes(1)) {
    request.set_ring("web");
    std::optional<absl::StatusOr<Response>> result;
    const Pending pending = answer(backend, request, env.Now() + timeout,
                                   [&](absl::StatusOr<Response> reply) { result = reply; });
    if (!pending.ok()) return pending.status();
    REQUIRE(world.RunUntil([&] { return result.has_value(); }));
    return *result;
  }

  api::Ring RingStatus() { return Ask(GetStatus).value().rings(0); }

  Report MakeReport() const override {
    Report report{.identity = "me", .leader = leader, .leading = leader == "me"};
    report.ready = report.synced = true;
    report.rings = {ring};
    report.rings[0].view = std::make_shared<RingView>(spec, shards);
    for (const auto& entry : clusters) report.clusters.push_back({.name = entry.first});
    return report;
  }
  std::vector<ConnectedSite> Sites(absl::string_view /*ring*/) const override {
    std::vector<ConnectedSite> sites;
    for (const RingClusterReport& cluster : ring.clusters) {
      Site site = Site::Of(std::make_shared<RingView>(spec, shards), cluster.cluster);
      site.resources = {{spec.resources[0], "", discovered, sim::ConfigMapResource()},
                        {spec.resources[1], "", discovered, SecretResource()}};
      sites.push_back({std::make_shared<Site>(site), clients.at(cluster.cluster)});
    }
    return sites;
  }
  void Stop(std::function<void()> /*done*/) override {}
  bool ready() const override { return true; }
  bool MayBeRunning(absl::string_view, absl::string_view) const override { return true; }
  void Observe(std::function<void(const WriteEvent&)> /*observer*/) override {}

  sim::World world;
  sim::Network network{world};
  sim::Process env{network, "sharder"};
  sim::ApiServer control{network, "control"};
  std::map<std::string, std::unique_ptr<sim::ApiServer>> clusters;

  const LabelKeys keys = LabelKeys::ForRing("web");
  std::string leader = "me";
  RingReport ring{.name = "web", .ready = true, .settled = true};
  RingSpec spec;
  std::vector<Shard> shards;
  bool discovered = true;
  std::map<std::string, std::shared_ptr<ApiClient>> clients;
  sim::ApiServer& eu = AddCluster("eu");
  const Backend backend{env, *this, ApiClient::Create(env, {.endpoint = {.url = control.url()}})};

 protected:
  static Json Metadata(const std::string& name, const Json::Members& labels) {
    return Json::Object({{"namespace", "ns"}, {"name", name}, {"labels", Json::Object(labels)}});
  }

  static Json ReferenceTo(const ApiResource& resource, const sim::StoredObject& owner) {
    return Json::Object({{"apiVersion", "v1"},
                         {"kind", resource.kind},
                         {"name", owner.meta().name},
                         {"uid", owner.meta().uid},
                         {"controller", true}});
  }

  // A new name for a ConfigMap whose key falls to `home`.
  std::string NameOn(const std::string& home, const std::string& prefix,
                     const std::string& cluster = "eu") {
    const RingView view(spec, shards);
    std::string name;
    do {
      name = absl::StrCat(prefix, "-", ++names_);
    } while (HomeOf(view, MainKey(view, cluster, sim::ConfigMapResource(), "ns", name), "") !=
             home);
    return name;
  }

 private:
  int names_ = 0;
};

}  // namespace sharder
