// The Secrets of one namespace as clusters.
#pragma once

#include <memory>

#include "sharder/fleet/intake.h"
#include "sharder/fleet/provider.h"
#include "sharder/fleet/roster.h"

namespace sharder {

// Keeps a Secret's labels and the connection that it describes, and nothing else of it. While a
// Secret is broken or cannot be read, what it last described stays in service.
std::unique_ptr<ClusterProvider> NewSecretProvider(const FleetConfig& config, ApiClient& control,
                                                   EventRecorder& events, Intake& intake,
                                                   Roster& roster);

// Events expire after an hour, so one about a fault that lasts is sent again.
inline constexpr absl::Duration kEventReminderPeriod = absl::Minutes(30);

EventSubject SubjectOf(const SecretRef& secret);

}  // namespace sharder
