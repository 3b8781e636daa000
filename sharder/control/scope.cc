#include "sharder/control/scope.h"

namespace sharder {

bool Scope::Covers(const ApiResource& resource, const ObjectMeta& object) const {
  if (resource.name() == NamespaceResource().name()) {
    return namespace_selector.Matches(object.labels);
  }
  if (!resource.namespaced) return true;
  if (namespaces) return namespaces->contains(object.ns);
  return namespace_selector.Matches({{std::string(kNamespaceNameLabel), object.ns}});
}

const ApiResource* Scope::OwnerResource(const ObjectMeta& child) const {
  if (!child.controller) return nullptr;
  const OwnerRef& owner = *child.controller;
  // The API server accepts references that no object can match, and that would be no URL either.
  if (owner.name.empty() || owner.name == "." || owner.name == ".." ||
      owner.name.find_first_of("/%") != std::string::npos) {
    return nullptr;
  }
  for (const ServedResource& resource : resources) {
    const ApiResource& api = resource.api;
    if (resource.role != Role::kMain || api.group != owner.group || api.kind != owner.kind)
      continue;
    return api.namespaced && child.ns.empty() ? nullptr : &api;
  }
  return nullptr;
}

}  // namespace sharder
