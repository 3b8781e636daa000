// Notices when a ring has lost fields because its CRD was replaced by one that does not know them.
//
// The API server then leaves them out of every read, with no new generation, and erases them with
// the next write. Their field managers' entries outlast both, whereas a user's removal ends those.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "sharder/base/json.h"

namespace sharder {

// The fields of a spec that the webhook sharder's CRD lacks.
// Fields that only a newer sharder knows are left out: losing them changes nothing here.
inline constexpr auto kPrunableFields = std::to_array<absl::string_view>(
    {"admissionPolicy", "algorithm", "childrenLeadTime", "clusterSelector", "failoverGracePeriod",
     "flux", "leaseNamespaces", "maxConcurrentDrains", "missingLeaseTimeout", "objectSelector",
     "partitionBy", "paused"});

// Those of them that the ring has.
std::vector<std::string> PrunableFields(JsonView ring);

// A DataLoss error that names the lost fields and the fix. A ring whose managedFields were cleared
// is judged by `seen`: its PrunableFields from an earlier read of the same generation.
absl::Status CheckNotPruned(JsonView ring, const std::vector<std::string>& seen = {});

}  // namespace sharder
