// What is to be done with an object in its turn.
#pragma once

#include <utility>

#include "sharder/protocol/decision.h"

namespace sharder {

struct Step {
  enum class Kind {
    kAct,          // On `decision`.
    kRead,         // The object is read, and has another turn.
    kAwaitFence,   // On `decision.from`.
    kAwaitBudget,  // For a drain off `decision.from`.
    kWaiting,      // Its turn is over, and it will be requeued.
    kDrop,         // It leaves the queue.
  };

  static Step Act(Decision decision) { return {Kind::kAct, std::move(decision)}; }

  Kind kind;
  Decision decision;
};

}  // namespace sharder
