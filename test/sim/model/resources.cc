#include "test/sim/model/resources.h"

namespace sharder::sim {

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

std::string LabelPatch(absl::string_view key, const Json& value) {
  const Json labels = Json::Object({{std::string(key), value}});
  return Json::Object({{"metadata", Json::Object({{"labels", labels}})}}).text();
}

std::string ChildOf(const StoredObject& owner, absl::string_view name,
                    const Json::Members& labels) {
  const ObjectMeta& meta = owner.meta();
  const Json reference = Json::Object({{"apiVersion", owner.whole()["apiVersion"].view()},
                                       {"kind", owner.whole()["kind"].view()},
                                       {"name", meta.name},
                                       {"uid", meta.uid},
                                       {"controller", true}});
  return Json::Object({{"metadata", Json::Object({{"namespace", meta.ns.empty() ? "shop" : meta.ns},
                                                  {"name", name},
                                                  {"labels", Json::Object(labels)},
                                                  {"ownerReferences", Json::Array({reference})}})}})
      .text();
}

ObjectPtr FindOwner(const Store& store, const StoredObject& child) {
  const std::optional<OwnerRef>& reference = child.meta().controller;
  if (!reference) return nullptr;
  ObjectPtr owner = reference->kind == "Zone"
                        ? store.Get(ZoneResource(), "", reference->name)
                        : store.Get(WidgetResource(), child.meta().ns, reference->name);
  return owner && owner->meta().uid == reference->uid ? owner : nullptr;
}

std::string Describe(const StoredObject& object) {
  return absl::StrCat(object.whole()["kind"].view(), " ",
                      QualifiedName(object.meta().ns, object.meta().name));
}

}  // namespace sharder::sim
