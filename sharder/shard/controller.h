// The program that a Supervisor runs as a shard. A simulation replaces it.
#pragma once

#include <functional>

#include "absl/status/status.h"
#include "sharder/base/instant.h"
#include "sharder/protocol/shard_scope.h"

namespace sharder {

struct ControllerExit {
  int code = 0;          // As a shell has it: 128 + N after signal N.
  bool overdue = false;  // It was killed because its time had run out.
  absl::Status fault;    // Why it could not be run as a shard.
};

// At most one run at a time. Calls other than Start do nothing between runs.
class Controller {
 public:
  using OnExit = std::function<void(const ControllerExit&)>;

  virtual ~Controller() = default;

  // It sees only what is in `scope`, which outlives the run. It is killed at `until`, even if this
  // process is frozen or gone by then. `on_exit` comes later, once nothing of it runs any more.
  virtual void Start(const ShardScope& scope, Instant until, OnExit on_exit) = 0;
  virtual void Extend(Instant until) = 0;
  // Asks it to finish its work and exit.
  virtual void Terminate() = 0;
  // Cuts it off from the API server, and kills it.
  virtual void Kill() = 0;
};

}  // namespace sharder
