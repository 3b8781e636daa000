// Which of Kubernetes' own resources are namespaced, for when there is no cluster to ask.
#pragma once

#include <optional>

#include "sharder/api/object.h"

namespace sharder {

// Empty for a resource of any other group.
std::optional<bool> IsBuiltinNamespaced(const GroupResource& name);

}  // namespace sharder
