#include "sharder/control/site.h"

#include <algorithm>

#include "sharder/protocol/decide.h"

namespace sharder {

std::string Site::Describe(const ObjectId& id) const {
  return absl::StrCat(resource(id.resource).name.ToString(), " ",
                      Quoted(QualifiedName(id.ns, id.name)), cluster.Where());
}

Problem Site::ProblemWith(const ObjectId& id, ProblemKind kind, std::string message) const {
  return {.kind = kind,
          .message = std::move(message),
          .cluster = cluster.name(),
          .resource = resource(id.resource).name.ToString(),
          .object = QualifiedName(id.ns, id.name)};
}

Query Site::MakeQuery(size_t resource, Selector selector) const {
  if (IsMain(resource)) {
    const std::vector<Requirement>& more = ring().spec().object_selector.requirements;
    selector.requirements.insert(selector.requirements.end(), more.begin(), more.end());
  }
  return {
      .resource = apis[resource], .ns = only_namespace(), .label_selector = selector.ToString()};
}

bool Site::Concerns(size_t resource, const ObjectMeta& object) const {
  return (IsMain(resource) || object.controller) && scope.Covers(apis[resource], object);
}

std::optional<ObjectId> Site::OwnerOf(const ObjectMeta& child) const {
  const ApiResource* api = scope.OwnerResource(child);
  if (api == nullptr || !child.controller) return std::nullopt;
  const auto index = static_cast<size_t>(std::find(apis.begin(), apis.end(), *api) - apis.begin());
  return ObjectId{index, api->namespaced ? child.ns : "", child.controller->name};
}

std::string Site::HomeOfChild(const ObjectMeta& child) const {
  absl::string_view pin;
  if (const std::optional<ObjectId> owner = pins.empty() ? std::nullopt : OwnerOf(child)) {
    if (const auto found = pins.find(*owner); found != pins.end()) pin = found->second;
  }
  return HomeOf(ring(), ChildKey(ring(), cluster.name(), child, scope.OwnerResource(child)), pin);
}

Decision Site::DecideMain(size_t resource, const ObjectMeta& object) const {
  if (delegate) return delegate->decide(object);
  return sharder::DecideMain(
      ring(), object, MainKey(ring(), cluster.name(), apis[resource], object.ns, object.name));
}

Decision Site::DecideChild(const ObjectMeta& child, const ObjectMeta* owner) const {
  // An object of the same name that was created later is not the owner.
  if (owner != nullptr && child.controller && owner->uid != child.controller->uid) owner = nullptr;
  return sharder::DecideChild(
      ring(), child, ChildKey(ring(), cluster.name(), child, scope.OwnerResource(child)), owner);
}

}  // namespace sharder
