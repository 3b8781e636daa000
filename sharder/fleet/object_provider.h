// The control cluster's Secrets and ClusterProfiles as clusters.
#pragma once

#include <memory>

#include "sharder/fleet/cluster_queue.h"
#include "sharder/fleet/cluster_registry.h"
#include "sharder/fleet/provider.h"

namespace sharder {

// Follows those objects, and the file of the plugins that they may name. While one of the three
// cannot be read, what it last described stays in service.
std::unique_ptr<ClusterProvider> NewObjectProvider(const FleetConfig& config, ApiClient& control,
                                                   EventRecorder& events, ClusterQueue& queue,
                                                   ClusterRegistry& registry);

}  // namespace sharder
