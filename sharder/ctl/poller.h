// Looks at one ring again and again, for the commands that wait.
#pragma once

#include <functional>
#include <string>

#include "sharder/ctl/commands.h"
#include "sharder/ctl/session.h"

namespace sharder {

struct WaitCondition {
  std::string ring;
  // Whether an answer from the sharder's memory makes a count worth its cost now. Without it,
  // objects are still counted every few seconds.
  std::function<bool(const api::Ring&)> worth_counting;
  // Given each count: what is still awaited, or nothing once the wait is over.
  std::function<absl::StatusOr<std::string>(const api::Ring&)> awaited;
};

// Shows progress as it changes. Returns kNo when the session's time is up. Once the sharder has
// answered, it may be gone or a standby for a minute, so that a restart does not fail a rollout.
Outcome Await(Session& session, const WaitCondition& condition);

}  // namespace sharder
