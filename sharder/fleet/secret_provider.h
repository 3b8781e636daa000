// The Secrets of one namespace as clusters.
#pragma once

#include <memory>

#include "sharder/fleet/cluster_queue.h"
#include "sharder/fleet/cluster_registry.h"
#include "sharder/fleet/provider.h"

namespace sharder {

// Keeps a Secret's labels and the connection that it describes, and nothing else of it. While a
// Secret is broken or cannot be read, what it last described stays in service.
std::unique_ptr<ClusterProvider> NewSecretProvider(const FleetConfig& config, ApiClient& control,
                                                   EventRecorder& events, ClusterQueue& queue,
                                                   ClusterRegistry& registry);

// Events expire after an hour, so one about a fault that lasts is sent again.
inline constexpr absl::Duration kEventReminderPeriod = absl::Minutes(30);

EventSubject SubjectOf(const SecretRef& secret);

}  // namespace sharder
