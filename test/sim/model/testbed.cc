#include "test/sim/model/testbed.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/substitute.h"
#include "sharder/protocol/ring.h"
#include "test/sim/draft.h"
#include "test/sim/model/oracle.h"
#include "test/sim/model/policy.h"

namespace sharder::sim {

void Replica::Start(SharderOptions options, ClockSkew skew) {
  if (running()) return;
  network_.world().Trace(name_, "starts");
  options.identity = absl::StrCat(name_, "_", ++starts_);
  process_ = std::make_unique<Process>(network_, name_, skew);
  daemon_ = Sharder::Start(*process_, std::move(options));
}

void Replica::Stop() {
  if (!running() || process_->paused() || std::exchange(stopping_, true)) return;
  network_.world().Trace(name_, "gets SIGTERM");
  daemon_->Stop([this] { exit_ = process_->After(absl::ZeroDuration(), [this] { Crash(); }); });
}

void Replica::Crash() {
  if (!running()) return;
  network_.world().Trace(name_, "exits");
  process_->Crash();
  daemon_.reset();
  stopping_ = false;
}

absl::Duration Replica::active_since() const {
  const bool active = running() && !stopping_ && !process_->paused();
  return active ? process_->awake_since() : absl::InfiniteDuration();
}

Testbed::Testbed(uint64_t seed) : world(seed) {
  options.control_cluster.endpoint.url = control.url();
  Prepare(control);
  referee.family_order().SetGenerationOf(
      [this](const std::string& sharder) -> std::optional<int64_t> {
        if (!replica(sharder).running()) return std::nullopt;
        for (const RingReport& ring : replica(sharder).daemon().MakeReport().rings) {
          if (ring.name == kRing) return ring.generation;
        }
        return std::nullopt;
      });
}

void Testbed::Prepare(ApiServer& cluster) {
  cluster.store().Install(WidgetResource(), /*has_status=*/true);
  cluster.store().Install(ZoneResource());
  for (const char* ns : {"shop", "blog", "kube-system"}) {
    CreateObject(cluster, NamespaceResource(), "", ns);
  }
  cluster.store().Admit([this](const StoredObject& before, Draft& after) {
    if (policy_in_force && !before.label(keys.drain).empty())
      CarryToNextShard(control.store(), kRing, before, after);
  });
  clusters_.push_back(&cluster);
  referee.Watch(cluster);
  journal_.Record(cluster);
}

ApiServer& Testbed::AddCluster(const std::string& name, Json::Members labels) {
  ApiServer& cluster = *workload_clusters.emplace_back(std::make_unique<ApiServer>(network, name));
  cluster.store().Uninstall(RingResource());
  Prepare(cluster);

  const std::string kubeconfig = absl::Substitute(R"(
clusters: [{name: c, cluster: {server: "$0"}}]
users: [{name: u, user: {token: t}}]
contexts: [{name: x, context: {cluster: c, user: u}}])",
                                                  cluster.url());
  labels.emplace_back("sigs.k8s.io/multicluster-runtime-kubeconfig", "true");
  const Json secret =
      Json::Object({{"metadata", Json::Object({{"name", name}, {"labels", Json::Object(labels)}})},
                    {"type", "Opaque"},
                    {"data", Json::Object({{"kubeconfig", absl::Base64Escape(kubeconfig)}})}});
  control.store().Create(SecretResource(), secret.text(), {}, kFleetNamespace).value();
  options.fleet.secrets_namespace = std::string(kFleetNamespace);
  return cluster;
}

Replica& Testbed::replica(const std::string& name) {
  return replicas_.try_emplace(name, network, name).first->second;
}

ModelShard& Testbed::shard(const std::string& name, const std::string& ring) {
  return shards_.try_emplace(name, world, control.store(), journal_, referee, ring, name)
      .first->second;
}

void Testbed::CreateRing(absl::string_view spec, const std::string& ring) {
  const std::unique_ptr<Draft> draft = Draft::Parse(R"({"resources": [{
    "group": "example.com", "resource": "widgets",
    "controlledResources": [{"group": "", "resource": "configmaps"}]}]})")
                                           .value();
  draft->MergePatch(*Draft::Parse(spec).value());
  const Json object = Json::Object({{"metadata", Json::Object({{"name", ring}})},
                                    {"spec", Json::Raw(Serialize(draft->root()))}});
  control.store().Create(RingResource(), object.text()).value();
}

void Testbed::EditRing(absl::string_view spec, const std::string& ring) {
  control.store().Patch(RingResource(), "", ring, absl::StrCat(R"({"spec":)", spec, "}")).value();
}

void Testbed::Annotate(const std::string& shard, absl::string_view key, const Json& value) {
  const Json annotations = Json::Object({{std::string(key), value}});
  const Json patch = Json::Object({{"metadata", Json::Object({{"annotations", annotations}})}});
  control.store().Patch(LeaseResource(), kShardNamespace, shard, patch.text()).value();
}

ObjectPtr Testbed::CreateObject(ApiServer& cluster, const ApiResource& resource,
                                absl::string_view ns, absl::string_view name,
                                const Json::Members& labels) {
  const Json metadata = Json::Object({{"name", name}, {"labels", Json::Object(labels)}});
  return cluster.store()
      .Create(resource, Json::Object({{"metadata", metadata}}).text(), {}, ns)
      .value();
}

std::string Testbed::Misplaced() { return Inspect(/*leases_too=*/false); }
std::string Testbed::Unsettled() { return Inspect(/*leases_too=*/true); }

std::string Testbed::Inspect(bool leases_too) {
  for (const ObjectPtr& ring : control.store().List(RingResource())) {
    Oracle::LiveShards live;
    for (const auto& [name, shard] : shards_) {
      if (shard.ring() != ring->meta().name || !shard.running()) continue;
      if (!shard.leading()) return name + " does not get its Lease";
      live.emplace(name, shard.lease_namespace());
    }
    const Oracle oracle(control.store(), *ring, std::move(live));
    std::string fault = leases_too ? oracle.CheckLeasesAndStatus() : "";
    if (fault.empty() && oracle.SelectsCluster(nullptr, options.fleet.enabled())) {
      fault = oracle.CheckObjects("", control.store());
    }
    for (const auto& cluster : workload_clusters) {
      const ObjectPtr secret =
          control.store().Get(SecretResource(), kFleetNamespace, cluster->name());
      if (!secret || !oracle.SelectsCluster(&secret->meta().labels, true)) continue;
      if (fault.empty()) fault = oracle.CheckObjects(cluster->name(), cluster->store());
      if (fault.empty()) fault = oracle.CheckSecret(*secret);
    }
    if (!fault.empty()) return fault;
  }
  return "";
}

std::string Testbed::Await(const std::function<std::string()>& check, absl::Duration limit) {
  const absl::Duration start = world.now();
  std::string fault;
  do {
    const absl::Duration waited = world.now() - start;
    const absl::Duration interval =
        std::clamp(waited / 2, absl::Milliseconds(200), absl::Seconds(10));
    world.RunFor(std::min(interval, limit - waited));
    fault = check();
  } while (!fault.empty() && world.now() - start < limit && referee.violations().empty());
  return fault;
}

}  // namespace sharder::sim
