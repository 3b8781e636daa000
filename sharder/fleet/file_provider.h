// The contexts of a kubeconfig as clusters.
#pragma once

#include <memory>

#include "sharder/base/env.h"
#include "sharder/fleet/cluster_queue.h"
#include "sharder/fleet/cluster_registry.h"
#include "sharder/fleet/provider.h"

namespace sharder {

// While the file or a context is broken, what it last described stays in service.
std::unique_ptr<ClusterProvider> NewFileProvider(Env& env, const FleetConfig& config,
                                                 ClusterQueue& queue, ClusterRegistry& registry);

}  // namespace sharder
