#include "test/sim/model/oracle.h"

#include <algorithm>
#include <utility>

#include "test/sim/model/resources.h"

namespace sharder::sim {
namespace {

std::string Expect(const StoredObject& object, absl::string_view actual, absl::string_view wanted) {
  if (actual == wanted) return "";
  return absl::StrCat(Describe(object), " is on \"", actual, "\" and belongs on \"", wanted, "\"");
}

}  // namespace

Oracle::Oracle(const Store& control, const StoredObject& ring, LiveShards live)
    : control_(control),
      ring_(ring),
      spec_(ParseRing(ring.whole(), DefaultNamespaceSelector("sharding-system")).value()),
      keys_(LabelKeys::ForRing(spec_.name)),
      live_(std::move(live)) {
  std::vector<WeightedShard> cordoned;
  for (const auto& [shard, ns] : live_) {
    const ObjectPtr lease = control.Get(LeaseResource(), ns, shard);
    const JsonView annotations = lease ? lease->whole()["metadata"]["annotations"] : JsonView();
    const JsonView weight = annotations[kWeightAnnotation];
    (annotations[kCordonAnnotation].view() == "true" ? cordoned : placed_)
        .push_back({shard, weight.is_null() ? 1 : std::stoi(weight.string())});
  }
  all_cordoned_ = placed_.empty();
  if (all_cordoned_) placed_ = cordoned;
  placement_ = Placement::Build(spec_.algorithm, placed_);
}

bool Oracle::SelectsCluster(const Labels* labels, bool fleet) const {
  const std::optional<ClusterSelector>& selector = spec_.cluster_selector;
  if (labels == nullptr) return selector ? selector->include_control_cluster : !fleet;
  return !selector || selector->provided.Matches(*labels);
}

bool Oracle::SelectsOwner(const Store& store, const StoredObject& object) const {
  return IsMain(object.whole()["kind"].view()) && Covers(store, object) &&
         spec_.object_selector.Matches(object.meta().labels);
}

std::string Oracle::CheckObjects(const std::string& cluster, const Store& store) const {
  if (live_.empty()) return "";
  for (const RingResourceSpec& entry : spec_.resources) {
    const ApiResource* resource = store.Find(entry.name);
    if (resource == nullptr) continue;
    for (const ObjectPtr& object : store.List(*resource)) {
      if (!Covers(store, *object)) continue;
      const ObjectMeta& meta = object->meta();
      const std::string fault =
          entry.role == Role::kMain
              ? CheckMain(store, *object,
                          {cluster, resource->group, resource->kind, meta.ns, meta.name})
              : CheckChild(cluster, store, *object);
      if (!fault.empty()) return absl::StrCat(fault, " in ", store.name());
    }
  }
  return "";
}

std::string Oracle::CheckSecret(const StoredObject& secret) const {
  if (live_.empty() || spec_.partition_by != PartitionBy::kCluster) return "";
  if (!secret.label(keys_.drain).empty()) return Describe(secret) + " is still draining";
  return CheckPlace(secret, {.cluster = secret.meta().name}, "");
}

std::string Oracle::CheckLeasesAndStatus() const {
  for (const ObjectPtr& lease : control_.List(LeaseResource())) {
    if (lease->label(kRingLabel) != spec_.name) continue;
    const auto live = live_.find(lease->meta().name);
    if (live == live_.end() || live->second != lease->meta().ns) {
      return Describe(*lease) + " has not been deleted";
    }
    if (lease->label(kStateLabel) != "ready") return Describe(*lease) + " is not labelled ready";
  }
  const JsonView status = ring_.whole()["status"];
  const auto shards = static_cast<int64_t>(live_.size());
  const bool current =
      status["observedGeneration"].integer() == ring_.whole()["metadata"]["generation"].integer() &&
      status["shards"].integer() == shards && status["availableShards"].integer() == shards;
  return current ? "" : "the status is out of date: " + ring_.json();
}

bool Oracle::Covers(const Store& store, const StoredObject& object) const {
  if (object.meta().ns.empty()) return true;
  const ObjectPtr ns = store.Get(NamespaceResource(), "", object.meta().ns);
  return ns && spec_.namespace_selector.Matches(ns->meta().labels);
}

bool Oracle::IsMain(absl::string_view kind) const {
  return std::any_of(spec_.resources.begin(), spec_.resources.end(), [&](const auto& entry) {
    const ApiResource* resource = control_.Find(entry.name);
    return entry.role == Role::kMain && resource != nullptr && resource->kind == kind;
  });
}

std::string Oracle::CheckMain(const Store& store, const StoredObject& object,
                              const KeyParts& key) const {
  if (!spec_.object_selector.Matches(object.meta().labels)) return "";
  if (!object.label(keys_.drain).empty()) return Describe(object) + " is still draining";
  if (!object.label(keys_.next).empty()) return Describe(object) + " still names a next shard";
  const bool by_root = spec_.partition_by == PartitionBy::kRootOwner &&
                       !IsOnCycle(store, object, spec_.object_selector);
  const ObjectPtr owner = by_root ? FindOwner(store, object) : nullptr;
  if (!owner || !SelectsOwner(store, *owner))
    return CheckPlace(object, key, object.label(keys_.pin));
  const absl::string_view shard = object.label(keys_.shard);
  const absl::string_view wanted = owner->label(keys_.shard);
  // It stays wherever any other object would.
  const bool held = (spec_.paused && IsPlaced(shard)) || (all_cordoned_ && IsPlaced(shard)) ||
                    (live_.contains(std::string(shard)) && !IsPlaced(wanted));
  return held ? "" : Expect(object, shard, wanted);
}

std::string Oracle::CheckChild(const std::string& cluster, const Store& store,
                               const StoredObject& child) const {
  const std::optional<OwnerRef>& reference = child.meta().controller;
  if (!reference) return Expect(child, child.label(keys_.shard), "");
  const bool main = IsMain(reference->kind);
  if (const ObjectPtr owner = main ? FindOwner(store, child) : nullptr) {
    if (!spec_.object_selector.Matches(owner->meta().labels)) return "";
    return Expect(child, child.label(keys_.shard), owner->label(keys_.shard));
  }
  const absl::string_view ns =
      main && reference->kind == "Zone" ? absl::string_view() : child.meta().ns;
  return CheckPlace(child, {cluster, reference->group, reference->kind, ns, reference->name}, "");
}

std::string Oracle::CheckPlace(const StoredObject& object, const KeyParts& key,
                               absl::string_view pin) const {
  const absl::string_view shard = object.label(keys_.shard);
  if (all_cordoned_ && IsPlaced(shard)) return "";
  if (IsPlaced(pin)) return Expect(object, shard, pin);
  if (spec_.paused && IsPlaced(shard)) return "";
  return Expect(object, shard, placement_->ShardFor(PlacementKey(spec_.partition_by, key)));
}

bool Oracle::IsPlaced(absl::string_view shard) const {
  return std::any_of(placed_.begin(), placed_.end(),
                     [&](const WeightedShard& placed) { return placed.name == shard; });
}

}  // namespace sharder::sim
