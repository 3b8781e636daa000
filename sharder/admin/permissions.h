// What the sharder must be allowed to do for a ring, and where.
#pragma once

#include <map>

#include "sharder/admin/call.h"
#include "sharder/admin/v1/admin.pb.h"

namespace sharder {

// Whether each resource is namespaced, as far as that is known.
using Scopes = std::map<GroupResource, bool>;

// Kubernetes' own resources need not be in `scopes`. Any other is then taken to be namespaced.
api::GetPermissionsResponse PermissionsFor(const RingSpec& spec, const Scopes& scopes);

}  // namespace sharder
