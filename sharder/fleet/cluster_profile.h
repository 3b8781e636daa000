// Reads SIG Multicluster's ClusterProfiles.
#pragma once

#include "absl/status/statusor.h"
#include "sharder/api/object.h"
#include "sharder/base/json.h"
#include "sharder/fleet/cluster_spec.h"

namespace sharder {

inline GroupResource ClusterProfiles() { return {"multicluster.x-k8s.io", "clusterprofiles"}; }

// Gives one way to reach the cluster for each of its access providers.
absl::StatusOr<DescribedCluster> ParseClusterProfile(JsonView profile);

}  // namespace sharder
