#include "test/sim/model/resources.h"

#include <optional>

#include "absl/strings/match.h"

namespace sharder::sim {
namespace {

Json ReferenceTo(const StoredObject& owner) {
  return Json::Array({Json::Object({{"apiVersion", owner.whole()["apiVersion"].view()},
                                    {"kind", owner.whole()["kind"].view()},
                                    {"name", owner.meta().name},
                                    {"uid", owner.meta().uid},
                                    {"controller", true}})});
}

}  // namespace

const ApiResource& WidgetResource() {
  static const ApiResource resource{"example.com", "v1", "widgets", "Widget", true};
  return resource;
}

const ApiResource& ZoneResource() {
  static const ApiResource resource{"example.com", "v1", "zones", "Zone", false};
  return resource;
}

bool IsReconciled(const ApiResource& resource) {
  return resource.kind == "Widget" || resource.kind == "Zone" || resource.kind == "Secret";
}

bool IsBySharder(const Commit& commit) { return absl::StartsWith(commit.writer, "sharder"); }

absl::string_view HolderOf(const StoredObject& lease) {
  return lease.whole()["spec"]["holderIdentity"].view();
}

absl::Duration DurationOf(const StoredObject& lease) {
  return absl::Seconds(lease.whole()["spec"]["leaseDurationSeconds"].integer().value_or(15));
}

bool SpecChanged(const Commit& commit) {
  const auto generation = [](const ObjectPtr& object) {
    return object ? object->whole()["metadata"]["generation"].integer() : std::nullopt;
  };
  return generation(commit.before) != generation(commit.after);
}

std::set<std::string> ChangedLabels(const Commit& commit) {
  std::set<std::string> keys;
  const auto collect = [&](const Labels& from, const Labels& to) {
    for (const auto& [key, value] : from) {
      const std::string* other = FindLabel(to, key);
      if (other == nullptr || *other != value) keys.insert(key);
    }
  };
  collect(commit.before->meta().labels, commit.after->meta().labels);
  collect(commit.after->meta().labels, commit.before->meta().labels);
  return keys;
}

bool IsShardLease(const Commit& commit) {
  return commit.resource->kind == "Lease" && commit.object().meta().ns != "sharding-system";
}

std::string LabelPatch(absl::string_view key, const Json& value) {
  const Json labels = Json::Object({{std::string(key), value}});
  return Json::Object({{"metadata", Json::Object({{"labels", labels}})}}).text();
}

std::string ChildOf(const StoredObject& owner, absl::string_view name,
                    const Json::Members& labels) {
  const ObjectMeta& meta = owner.meta();
  return Json::Object({{"metadata", Json::Object({{"namespace", meta.ns.empty() ? "shop" : meta.ns},
                                                  {"name", name},
                                                  {"labels", Json::Object(labels)},
                                                  {"ownerReferences", ReferenceTo(owner)}})}})
      .text();
}

std::string OwnerPatch(const StoredObject* owner) {
  const Json references = owner != nullptr ? ReferenceTo(*owner) : Json(nullptr);
  return Json::Object({{"metadata", Json::Object({{"ownerReferences", references}})}}).text();
}

ObjectPtr FindOwner(const Store& store, const StoredObject& child) {
  const std::optional<OwnerRef>& reference = child.meta().controller;
  if (!reference) return nullptr;
  ObjectPtr owner = reference->kind == "Zone"
                        ? store.Get(ZoneResource(), "", reference->name)
                        : store.Get(WidgetResource(), child.meta().ns, reference->name);
  return owner && owner->meta().uid == reference->uid ? owner : nullptr;
}

bool IsOnCycle(const Store& store, const StoredObject& object, const Selector& among) {
  std::set<std::string> above;
  ObjectPtr owner = FindOwner(store, object);
  while (owner && among.Matches(owner->meta().labels) && above.insert(owner->meta().uid).second) {
    owner = FindOwner(store, *owner);
  }
  return above.contains(object.meta().uid);
}

ObjectPtr FindRoot(const Store& store, const StoredObject& object) {
  const ObjectPtr owner = IsOnCycle(store, object) ? nullptr : FindOwner(store, object);
  const ObjectPtr above = owner ? FindRoot(store, *owner) : nullptr;
  return above ? above : owner;
}

std::string Describe(const StoredObject& object) {
  return absl::StrCat(object.whole()["kind"].view(), " ",
                      QualifiedName(object.meta().ns, object.meta().name));
}

}  // namespace sharder::sim
