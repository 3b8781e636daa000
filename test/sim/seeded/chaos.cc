#include "test/sim/seeded/chaos.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "absl/algorithm/container.h"
#include "test/sim/seeded/weather.h"

namespace sharder::sim {
namespace {

// Together these use up nearly all of the safety rules' allowance L.
constexpr absl::Duration kLagAtStart = absl::Milliseconds(4500);
constexpr double kClockDrift = 0.002;

constexpr absl::string_view kOtherShardNamespace = "other-shards";
// No shard ever runs in this one.
constexpr absl::string_view kRestoredNamespace = "restored-shards";
// A lane of the sharder's queue holds 2,500.
constexpr int kBacklog = 2700;

// A ring keeps widgets throughout, and may gain and lose the rest.
constexpr std::array kResourceEdits = {
    R"({"resources": [{"group": "example.com", "resource": "widgets"}]})",
    R"({"resources": [{"group": "example.com", "resource": "widgets",
                       "controlledResources": [{"group": "", "resource": "configmaps"}]}]})",
    R"({"resources": [{"group": "example.com", "resource": "widgets",
                       "controlledResources": [{"group": "", "resource": "configmaps"}]},
                      {"group": "example.com", "resource": "zones",
                       "controlledResources": [{"group": "", "resource": "configmaps"}]}]})",
};

constexpr const char* kChainResources = R"({"resources": [
    {"group": "example.com", "resource": "widgets", "controlledResources": [
        {"group": "example.com", "resource": "widgets"}, {"group": "", "resource": "configmaps"}]},
    {"group": "example.com", "resource": "zones"}]})";

constexpr std::array kFamilyEdits = {
    R"({"partitionBy": "RootOwner", "childrenLeadTime": "500ms"})",
    R"({"partitionBy": "RootOwner", "childrenLeadTime": "2s"})",
    R"({"partitionBy": "RootOwner", "childrenLeadTime": null})",
    R"({"childrenLeadTime": "1s"})",
};

constexpr const char* kPolicyEdit = R"({"algorithm": "Rendezvous", "admissionPolicy": true})";

constexpr const char* kDefaultNamespaces = R"({"namespaceSelector": null})";
constexpr const char* kNamedNamespaces = R"({"namespaceSelector": {"matchLabels": null,
    "matchExpressions": [
        {"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["shop", "blog"]}]}})";

constexpr std::array kSpecEdits = {
    R"({"algorithm": "Ring", "admissionPolicy": null})",
    kPolicyEdit,
    R"({"algorithm": "Rendezvous"})",
    R"({"partitionBy": "Object"})",
    R"({"partitionBy": "Namespace"})",
    R"({"partitionBy": "Cluster"})",
    R"({"paused": true})",
    R"({"paused": false})",
    R"({"maxConcurrentDrains": 1})",
    R"({"maxConcurrentDrains": 4})",
    R"({"maxConcurrentDrains": null})",
    R"({"failoverGracePeriod": "4s"})",
    R"({"failoverGracePeriod": "40s"})",
    R"({"failoverGracePeriod": null})",
    R"({"objectSelector": {"matchLabels": {"tier": "web"}}})",
    R"({"objectSelector": null})",
    R"({"namespaceSelector": {"matchLabels": {"team": "web"}}})",
    kDefaultNamespaces,
    R"({"clusterSelector": {"includeControlCluster": true, "matchLabels": null}})",
    R"({"clusterSelector": {"matchLabels": {"region": "eu"}}})",
    R"({"clusterSelector": null})",
};

ClockSkew AnySkew(World& world) {
  return {1 + kClockDrift * world.Between(-1, 1), world.Between(absl::Hours(-2), absl::Hours(2))};
}

Json ValueOrNull(World& world, const char* value) {
  return world.Chance(0.6) ? Json(value) : Json(nullptr);
}

}  // namespace

Chaos::Chaos(Testbed& bed, const Hindrances& hindrances)
    : bed_(bed), world_(bed.world), outages_(bed, hindrances) {
  static constexpr std::array<LeaseTiming, 4> kTimings = {{
      {absl::Seconds(6), absl::Seconds(3), absl::Seconds(2)},
      {absl::Seconds(15), absl::Seconds(10), absl::Seconds(2)},
      {absl::Seconds(15), absl::Seconds(8), absl::Seconds(5)},
      {absl::Seconds(30), absl::Seconds(20), absl::Seconds(8)},
  }};
  timing_ = world_.Pick(kTimings);

  with_chains_ = world_.Chance(0.3);
  const int workload_clusters = world_.Between(0, 2);
  if (workload_clusters > 0) bed.AddCluster("eu", {{"region", "eu"}});
  if (workload_clusters > 1) bed.AddCluster("us", {{"region", "us"}});
  for (ApiServer* cluster : bed.clusters()) Populate(*cluster);

  bed.CreateRing(kResourceEdits[world_.Between(1, 2)]);
  with_roles_ = world_.Chance(0.1);
  if (with_roles_) {
    bed.EditRing(kNamedNamespaces);
    for (ApiServer* cluster : bed.clusters()) {
      cluster->DenyAcrossNamespaces("configmaps");
      if (world_.Chance(0.7)) cluster->DenyAcrossNamespaces("widgets.example.com");
    }
  }
  for (int edits = world_.Between(0, 3); edits > 0; --edits) bed.EditRing(AnySpecEdit());
  if (world_.Chance(0.15)) bed.EditRing(kPolicyEdit);
  bed.policy_in_force = world_.Chance(0.8);
  if (with_chains_ && world_.Chance(0.7)) bed.EditRing(kChainResources);
  if (with_chains_) bed.EditRing(world_.Pick(kFamilyEdits));
  if (timing_.duration > absl::Seconds(15)) bed.EditRing(R"({"missingLeaseTimeout": "30s"})");

  two_namespaces_ = world_.Chance(0.15);
  const int names = world_.Between(2, 4);
  for (int i = 0; i < names; ++i) {
    shards_.push_back(&bed.shard(absl::StrCat("shard-", i)));
    if (two_namespaces_) {
      CreateReleasedLease(kShardNamespace, shards_.back()->name());
      CreateReleasedLease(kOtherShardNamespace, shards_.back()->name());
    }
    if (world_.Chance(0.7)) StartShard(*shards_.back());
  }

  if (world_.Chance(0.5)) bed.options.election = ElectionConfig{"sharding-system", "sharder"};
  bed.options.concurrent_moves = world_.Chance(0.3) ? world_.Between(1, 3) : 100;
  for (const char* name : {"sharder-1", "sharder-2"}) {
    replicas_.push_back(&bed.replica(name));
    StartReplica(*replicas_.back());
  }
}

void Chaos::Populate(ApiServer& cluster) {
  Store& store = cluster.store();
  if (world_.Chance(0.3)) cluster.LimitPages(world_.Between(2, 4));
  store.Patch(NamespaceResource(), "", "shop", LabelPatch("team", "web")).value();
  for (int objects = world_.Between(2, 6); objects > 0; --objects) CreateObject(cluster);
  Testbed::CreateObject(cluster, ZoneResource(), "", "north", {{"tier", "web"}});

  // What must be left alone, a child whose owner is gone, and a label that names no Lease.
  Testbed::CreateObject(cluster, WidgetResource(), "kube-system", "dns");
  Testbed::CreateObject(cluster, ConfigMapResource(), "shop", "no-controller");
  const ObjectPtr gone = Testbed::CreateObject(cluster, WidgetResource(), "shop", "gone");
  store.Create(ConfigMapResource(), ChildOf(*gone, "orphan")).value();
  store.Delete(WidgetResource(), "shop", "gone").value();
  if (world_.Chance(0.2)) {
    Testbed::CreateObject(cluster, WidgetResource(), "shop", "restored",
                          {{bed_.keys.shard, "retired"}, {bed_.keys.drain, "true"}});
  }
}

void Chaos::StartShard(ModelShard& shard) {
  if (shard.running()) return;
  shard.behaviour() = {.lease = timing_,
                       .clock = AnySkew(world_),
                       .cache_lag = AnyScale(world_, absl::Seconds(12)),
                       .cache_lag_at_start = kLagAtStart,
                       .work = AnyScale(world_, absl::Seconds(4)),
                       .creates_children = with_children_,
                       .labels_children = world_.Chance(0.3)};
  if (two_namespaces_) {
    std::vector<std::string>& namespaces = shard.behaviour().lease_namespaces;
    namespaces.emplace(world_.Chance(0.5) ? namespaces.begin() : namespaces.end(),
                       kOtherShardNamespace);
  }
  shard.Start();
}

void Chaos::StartReplica(Replica& replica) { replica.Start(bed_.options, AnySkew(world_)); }

void Chaos::RecoverAfter(absl::Duration duration, std::function<void()> recovery) {
  recoveries_.push_back(std::move(recovery));
  world_.Post(duration, [this, index = recoveries_.size() - 1] {
    if (recoveries_[index]) std::exchange(recoveries_[index], nullptr)();
  });
}

void Chaos::EndAfter(absl::Duration duration, Handle fault) {
  RecoverAfter(duration, [fault = std::make_shared<Handle>(std::move(fault))] { fault->reset(); });
}

void Chaos::Heal() {
  world_.Trace("chaos", "ends");
  ambushes_left_ = 0;
  // NOLINTNEXTLINE(modernize-loop-convert): an index stays valid if a recovery adds another.
  for (size_t i = 0; i < recoveries_.size(); ++i) {
    if (recoveries_[i]) std::exchange(recoveries_[i], nullptr)();
  }
  StartShard(AnyShard());
  StartReplica(*world_.Pick(replicas_));
}

void Chaos::ChangePlacement() {
  if (with_chains_ && world_.Chance(0.15)) return ChangeOwner();
  const int choice = world_.Between(0, 9);
  if (choice < 5) return ToggleShard();
  if (choice < 7) return EditRing();
  if (choice < 8) return AnnotateLease();
  if (choice < 9) return Pin();
  EditSelection();
}

void Chaos::Disturb() {
  const int choice = world_.Between(0, 12);
  if (choice < 2) return RestartReplica(*world_.Pick(replicas_));
  if (choice < 3) return PauseReplica(*world_.Pick(replicas_));
  if (choice < 5) return Partition();
  if (choice < 7) return UpsetWatches();
  if (choice < 9) return CreateObject(AnyCluster());
  if (choice < 10) return DeleteObject();
  if (choice < 11) return WriteOften();
  BeginOutage(AnyScale(world_, absl::Seconds(90)));
}

void Chaos::Strike() {
  const int choice = world_.Between(0, 7);
  if (choice < 4) return RestartShard(AnyShard());
  if (choice < 5) return AnyShard().CutOff(AnyScale(world_, absl::Seconds(30)));
  if (choice < 6) return DeleteLease(AnyShard());
  if (choice < 7) return RestoreOldLease();
  StopServer(AnyCluster());
}

void Chaos::BeginOutage(absl::Duration duration) {
  if (world_.Chance(0.04)) return endless_.push_back(outages_.CutWatches(bed_.control));
  EndAfter(duration, outages_.BeginAny(duration));
}

void Chaos::LoseShard(absl::Duration duration) {
  ModelShard* shard = AnyRunningShard();
  if (shard == nullptr) return;
  world_.Chance(0.5) ? shard->Stop() : shard->Crash();
  RecoverAfter(duration, [this, shard] { StartShard(*shard); });
}

void Chaos::HinderFailover(absl::Duration duration) {
  ModelShard* shard = AnyRunningShard();
  if (shard == nullptr || !shard->leading()) return;
  const int choice = world_.Between(0, 4);
  if (choice == 0) {
    CreateReleasedLease(kRestoredNamespace, shard->name());
    return RecoverAfter(AnyScale(world_, absl::Seconds(2)), [this, shard] { DeleteLease(*shard); });
  }
  for (ApiServer* cluster : bed_.clusters()) {
    if (choice == 1) EndAfter(duration, outages_.SlowDownConnects(*cluster));
    if (choice == 2) EndAfter(duration, outages_.FailLists(*cluster));
    if (choice > 2) EndAfter(duration, outages_.LoseQuorum(*cluster, duration));
  }
  shard->Stop();
  RecoverAfter(choice == 2 ? duration : AnyScale(world_, duration),
               [this, shard] { StartShard(*shard); });
}

void Chaos::StartAllShards() {
  for (ModelShard* shard : shards_) StartShard(*shard);
}

void Chaos::RestoreBackup(ApiServer& cluster, absl::Duration duration) {
  // Short pages, a move budget and a child for each would only make the run slow.
  bed_.EditRing(R"({"maxConcurrentDrains": null})");
  cluster.LimitPages(0);
  with_children_ = false;
  for (ModelShard* shard : shards_) shard->behaviour().creates_children = false;

  const bool has_lease = world_.Chance(0.7);
  if (has_lease) CreateReleasedLease(kRestoredNamespace, "former");
  if (has_lease && world_.Chance(0.7)) EndAfter(duration, outages_.FailLeaseWrites());
  for (int i = 0; i < kBacklog; ++i) {
    Testbed::CreateObject(cluster, WidgetResource(), "shop", absl::StrCat("backup-", i),
                          {{bed_.keys.shard, "former"}, {"tier", "web"}});
  }
}

Handle Chaos::Ambush() {
  ambushes_left_ = world_.Between(0, 6);
  return bed_.network.Intercept([this](const Call& call, Fate&) {
    const bool handover = call.About("/namespaces/shop/") || call.About("/namespaces/shards/");
    if (ambushes_left_ == 0 || !call.is_write() || !handover || !world_.Chance(0.15)) return;
    --ambushes_left_;
    RecoverAfter(AnyScale(world_, absl::Milliseconds(20)),
                 [this, &sender = bed_.replica(call.from)] {
                   const int choice = world_.Between(0, 5);
                   if (choice == 0) return PauseReplica(sender);
                   if (choice == 1) return RestartReplica(sender);
                   if (choice == 2) return ChangePlacement();
                   StartAllShards();
                 });
  });
}

void Chaos::ToggleShard() {
  ModelShard& shard = AnyShard();
  if (!shard.running()) return StartShard(shard);
  world_.Chance(0.6) ? shard.Stop() : shard.Crash();
}

void Chaos::RestartShard(ModelShard& shard) {
  world_.Chance(0.6) ? shard.Stop() : shard.Crash();
  RecoverAfter(AnyScale(world_, 3 * timing_.duration), [this, &shard] { StartShard(shard); });
}

void Chaos::CreateReleasedLease(absl::string_view ns, const std::string& name) {
  const Json labels =
      Json::Object({{std::string(kRingLabel), Testbed::kRing}, {std::string(kStateLabel), "dead"}});
  const Json lease =
      Json::Object({{"metadata", Json::Object({{"name", name}, {"labels", labels}})},
                    {"spec", Json::Object({{"holderIdentity", ""}, {"leaseDurationSeconds", 1}})}});
  // It may be there from before.
  bed_.control.store().Create(LeaseResource(), lease.text(), {}, ns).IgnoreError();
}

void Chaos::RestoreOldLease() {
  ModelShard* shard = AnyRunningShard();
  if (shard == nullptr || !shard->leading()) return;
  CreateReleasedLease(kRestoredNamespace, shard->name());
  if (world_.Chance(0.5)) {
    RecoverAfter(AnyScale(world_, absl::Seconds(30)), [this, shard] { DeleteLease(*shard); });
  }
}

void Chaos::DeleteLease(const ModelShard& shard) {
  // Assumed: nobody deletes a fence, or a Lease whose twin would not make a new sharder wait.
  Store& store = bed_.control.store();
  const absl::string_view ns = shard.running() ? shard.lease_namespace() : kShardNamespace;
  for (const ObjectPtr& lease : store.List(LeaseResource())) {
    if (lease->meta().name != shard.name()) continue;
    const absl::string_view state = lease->label(kStateLabel);
    const bool given_up = HolderOf(*lease).empty() && (state == "dead" || state == "orphaned");
    if (lease->meta().ns == ns ? HolderOf(*lease) == kFenceName : !given_up) return;
  }
  // Assumed: it is not deleted once more unless each sharder has seen it come back. The state label
  // shows that of one.
  const ObjectPtr lease = store.Get(LeaseResource(), ns, shard.name());
  const auto runs = [](const Replica* replica) { return replica->running(); };
  const bool seen =
      lease && !lease->label(kStateLabel).empty() && absl::c_count_if(replicas_, runs) == 1;
  if (lost_their_lease_.contains(shard.name()) && !seen) return;
  if (shard.running()) lost_their_lease_.insert(shard.name());
  store.Delete(LeaseResource(), ns, shard.name()).IgnoreError();
}

void Chaos::AnnotateLease() {
  const std::string& name = AnyShard().name();
  if (!bed_.control.store().Get(LeaseResource(), kShardNamespace, name)) return;
  if (world_.Chance(0.5)) return bed_.Annotate(name, kWeightAnnotation, ValueOrNull(world_, "5"));
  bed_.Annotate(name, kCordonAnnotation, ValueOrNull(world_, "true"));
}

void Chaos::EditRing() {
  if (with_chains_ && world_.Chance(0.2)) return bed_.EditRing(world_.Pick(kFamilyEdits));
  bed_.EditRing(world_.Chance(0.15) ? world_.Pick(kResourceEdits) : AnySpecEdit());
}

const char* Chaos::AnySpecEdit() {
  const char* edit = world_.Pick(kSpecEdits);
  return with_roles_ && edit == kDefaultNamespaces ? kNamedNamespaces : edit;
}

void Chaos::EditSelection() {
  ApiServer& cluster = AnyCluster();
  const int choice = world_.Between(0, 2);
  const Json value = ValueOrNull(world_, choice == 2 ? "eu" : "web");
  if (choice == 0) {
    const char* ns = world_.Chance(0.5) ? "shop" : "blog";
    cluster.store().Patch(NamespaceResource(), "", ns, LabelPatch("team", value)).value();
  } else if (const ObjectPtr widget = AnyWidget(cluster); widget && choice == 1) {
    const ObjectMeta& meta = widget->meta();
    cluster.store().Patch(WidgetResource(), meta.ns, meta.name, LabelPatch("tier", value)).value();
  } else if (&cluster != &bed_.control) {
    bed_.control.store()
        .Patch(SecretResource(), kFleetNamespace, cluster.name(), LabelPatch("region", value))
        .value();
  }
}

void Chaos::Pin() {
  ApiServer& cluster = AnyCluster();
  const ObjectPtr widget = AnyWidget(cluster);
  if (!widget) return;
  const bool unpin = !widget->label(bed_.keys.pin).empty() && world_.Chance(0.7);
  const std::string patch = LabelPatch(bed_.keys.pin, unpin ? Json(nullptr) : AnyShard().name());
  cluster.store().Patch(WidgetResource(), widget->meta().ns, widget->meta().name, patch).value();
}

// A widget is orphaned or adopted, which may close a cycle.
void Chaos::ChangeOwner() {
  ApiServer& cluster = AnyCluster();
  const ObjectPtr widget = AnyWidget(cluster);
  if (!widget) return;
  ObjectPtr owner = world_.Chance(0.7) ? AnyWidget(cluster) : nullptr;
  if (owner && owner->meta().ns != widget->meta().ns)
    owner = cluster.store().Get(ZoneResource(), "", "north");
  const ObjectMeta& meta = widget->meta();
  cluster.store().Patch(WidgetResource(), meta.ns, meta.name, OwnerPatch(owner.get())).value();
}

void Chaos::RestartReplica(Replica& replica) {
  world_.Chance(0.3) ? replica.Stop() : replica.Crash();
  RecoverAfter(AnyScale(world_, absl::Seconds(40)), [this, &replica] {
    replica.Crash();
    StartReplica(replica);
  });
}

void Chaos::PauseReplica(Replica& replica) {
  if (!replica.running()) return;
  replica.process().Pause();
  RecoverAfter(AnyScale(world_, absl::Seconds(90)), [&replica] { replica.process().Resume(); });
}

void Chaos::Partition() {
  const std::string from = world_.Chance(0.7) ? world_.Pick(replicas_)->name() : "";
  const std::string& url = AnyCluster().url();
  const absl::Duration duration = AnyScale(world_, absl::Seconds(90));
  world_.Trace("chaos", "cuts ", from.empty() ? "all sharders" : from, " off ", url, " for ",
               absl::FormatDuration(duration));
  EndAfter(duration, bed_.network.Partition(from, url));
}

void Chaos::UpsetWatches() {
  ApiServer& cluster = AnyCluster();
  const auto some = [&](const Call& call) {
    const bool hit = call.url == cluster.url() && call.is_watch() && world_.Chance(0.6);
    if (hit) world_.Trace("chaos", "hits ", call.from, "'s watch of ", call.path());
    return hit;
  };
  const int choice = world_.Between(0, 3);
  if (choice < 2) return bed_.network.Silence(some);
  if (choice < 3) return bed_.network.Break(some);
  cluster.store().Compact();
  cluster.EndWatches();
}

void Chaos::StopServer(ApiServer& cluster) {
  const absl::Duration duration = AnyScale(world_, absl::Seconds(30));
  cluster.Stop();
  RecoverAfter(duration, [&cluster] { cluster.Start(); });
  if (&cluster != &bed_.control) return;
  for (ModelShard* shard : shards_) {
    if (!shard->running()) continue;
    shard->CutOff(duration);
    RecoverAfter(duration + timing_.duration, [this, shard] { StartShard(*shard); });
  }
}

void Chaos::CreateObject(ApiServer& cluster) {
  // Few names, so that one that was deleted comes back with another uid.
  const std::string name = absl::StrCat("w", world_.Between(0, 9));
  const char* ns = world_.Chance(0.7) ? "shop" : "blog";
  if (const ObjectPtr owner = cluster.store().Get(WidgetResource(), ns, name)) {
    const std::string child = ChildOf(*owner, absl::StrCat(name, "-extra-", ++created_));
    cluster.store().Create(ConfigMapResource(), child).value();
    return;
  }
  Json::Members labels;
  if (world_.Chance(0.7)) labels.emplace_back("tier", "web");
  if (const ObjectPtr owner = with_chains_ && world_.Chance(0.7) ? AnyWidget(cluster) : nullptr) {
    // Its name may be taken in the owner's namespace.
    cluster.store().Create(WidgetResource(), ChildOf(*owner, name, labels)).IgnoreError();
    return;
  }
  Testbed::CreateObject(cluster, WidgetResource(), ns, name, labels);
}

void Chaos::DeleteObject() {
  ApiServer& cluster = AnyCluster();
  const ObjectPtr widget = AnyWidget(cluster);
  if (!widget) return;
  Store& store = cluster.store();
  const ObjectMeta& meta = widget->meta();
  store.Delete(WidgetResource(), meta.ns, meta.name).value();
  if (world_.Chance(0.5)) Testbed::CreateObject(cluster, WidgetResource(), meta.ns, meta.name);

  // The garbage collector, once no lagging shard can add another child.
  world_.Post(absl::Seconds(50), [&store, uid = meta.uid] {
    for (const ObjectPtr& child : store.List(ConfigMapResource())) {
      if (!child->meta().controller || child->meta().controller->uid != uid) continue;
      store.Delete(ConfigMapResource(), child->meta().ns, child->meta().name).value();
    }
  });
}

void Chaos::WriteOften() {
  // From now on, whenever the sharder writes the object, another gets there first.
  ApiServer& cluster = AnyCluster();
  const ObjectPtr widget = AnyWidget(cluster);
  if (!widget) return;
  const std::string path = WidgetResource().Path(widget->meta().ns, widget->meta().name);
  const auto race = [this, &cluster, widget, path](const Call& call, Fate&) {
    if (!call.is_write() || call.url != cluster.url() || call.path() != path) return;
    const std::string patch = absl::StrCat(R"({"spec":{"count":)", ++created_, "}}");
    cluster.store()
        .Patch(WidgetResource(), widget->meta().ns, widget->meta().name, patch)
        .IgnoreError();
  };
  endless_.push_back(bed_.network.Intercept(race));
}

ModelShard* Chaos::AnyRunningShard() {
  std::vector<ModelShard*> running = shards_;
  std::erase_if(running, [](const ModelShard* shard) { return !shard->running(); });
  return running.empty() ? nullptr : world_.Pick(running);
}

ObjectPtr Chaos::AnyWidget(ApiServer& cluster) {
  std::vector<ObjectPtr> widgets = cluster.store().List(WidgetResource());
  std::erase_if(widgets,
                [](const ObjectPtr& widget) { return widget->meta().ns == "kube-system"; });
  return widgets.empty() ? nullptr : world_.Pick(widgets);
}

}  // namespace sharder::sim
