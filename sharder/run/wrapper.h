// The whole of sharder-run: wires its parts together, and runs them until the shard ends.
#pragma once

#include "absl/status/statusor.h"
#include "sharder/base/log.h"
#include "sharder/run/run_settings.h"

namespace sharder {

// Returns the code to exit with.
absl::StatusOr<int> RunWrapper(const RunSettings& settings, Logger& log);

}  // namespace sharder
