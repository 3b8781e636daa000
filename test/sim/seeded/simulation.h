// One seeded run of the whole daemon under faults.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "test/sim/model/referee.h"
#include "test/sim/seeded/sabotage.h"

namespace sharder::sim {

struct RunOptions {
  // With one, the checks that would fail before the one that is meant to catch it are off.
  const Sabotage* sabotage = nullptr;
  std::function<void(const std::string& line)> trace;
};

struct Outcome {
  std::optional<Violation> violation;  // The first.
  int64_t steps = 0;
  absl::Duration simulated;
  int object_writes = 0;
  int fences = 0;
};

// Depends on its arguments alone.
Outcome Simulate(uint64_t seed, const RunOptions& options = {});

// What went wrong, and the command that replays it.
std::string DescribeFailure(uint64_t seed, const RunOptions& options, const Violation& violation);

}  // namespace sharder::sim
