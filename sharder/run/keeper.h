// The process between sharder-run and one run of the controller. It outlives a wrapper that is
// killed and keeps time for one that is frozen, so the controller does neither. All that the
// controller starts stays beneath it, and it exits only when the last of those has.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <string>
#include <vector>

#include "sharder/base/instant.h"

namespace sharder {

struct Launch {
  std::string path;
  std::vector<std::string> args;
  std::vector<std::string> environment;
  rlimit open_files{};
};

// These two travel as they are, over a socket that keeps the bounds of messages.
struct KeeperOrder {
  Instant until;   // When to kill everything.
  int signal = 0;  // For the controller, unless it is zero.
};

struct KeeperReport {
  enum class Kind { kStarted, kCannotExecute, kExited, kOverdue };

  Kind kind = Kind::kStarted;
  int value = 0;  // The controller's pid, an errno, or a status of wait(2).
};

// For the child of a fork, with all signals blocked. The end of `channel` counts as SIGKILL.
[[noreturn]] void RunKeeper(Launch launch, int channel, Instant until);

}  // namespace sharder
