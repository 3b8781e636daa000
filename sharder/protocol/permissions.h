// What a ring needs of each of its clusters. The daemon checks it, and `sharderctl rbac` grants it.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "sharder/api/selector.h"

namespace sharder {

inline std::vector<std::string> RingResourceVerbs() { return {"get", "list", "watch", "patch"}; }

// Whether a namespaceSelector looks at more than names, so that Namespaces must be watched.
bool NeedsNamespaceWatch(const Selector& selector);

// Each of them costs watches of its own.
inline constexpr size_t kMaxNamespacesWithRoles = 100;

// The namespaces that a namespaceSelector names, so that a Role in each is enough for a namespaced
// resource. Empty if the ring needs a ClusterRole.
std::set<std::string> NamespacesWithRoles(const Selector& selector);

}  // namespace sharder
