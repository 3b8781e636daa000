// Which objects a ring covers in one cluster: enough for another reader to decide as the daemon
// does.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sharder/api/object.h"
#include "sharder/api/selector.h"
#include "sharder/kube/api_client.h"
#include "sharder/protocol/ring.h"

namespace sharder {

struct ServedResource {
  ApiResource api;
  Role role = Role::kMain;
};

struct Scope {
  // Whether the ring's namespaceSelector covers the object. As for a webhook, a Namespace is
  // matched by its own labels, and any other cluster-scoped object is covered.
  bool Covers(const ApiResource& resource, const ObjectMeta& object) const;

  // The main resource that `child`'s controller is of; null if there is none.
  const ApiResource* OwnerResource(const ObjectMeta& child) const;

  std::string cluster;  // "" is the control cluster.
  std::shared_ptr<ApiClient> client;
  std::vector<ServedResource> resources;  // Those that are served, the main ones first.
  Selector namespace_selector;
  // The matching namespaces, unless the selector looks at nothing but their names.
  std::optional<std::set<std::string>> namespaces;
};

}  // namespace sharder
