// What a ring needs of each of its clusters. The daemon checks it, and `sharderctl rbac` grants it.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "sharder/api/selector.h"

namespace sharder {

inline std::vector<std::string> RingResourceVerbs() { return {"get", "list", "watch", "patch"}; }

// Whether a namespaceSelector looks at more than names, so that Namespaces must be watched.
inline bool NeedsNamespaceWatch(const Selector& selector) {
  return std::any_of(selector.requirements.begin(), selector.requirements.end(),
                     [](const Requirement& r) { return r.key != kNamespaceNameLabel; });
}

}  // namespace sharder
