// What the simulation checks.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace sharder::sim {

enum class Check {
  // What users are promised.
  kOverlap,        // Two shards reconcile one object at once.
  kChildOrder,     // A child leaves a shard before its owner's acknowledgement or fence.
  kForeignChange,  // The sharder changes more than its own labels.
  kHeldUp,         // A new object waits, although nothing that it needs is failing.
  kUnreported,     // An object waits for a minute, and the ring's status does not say so.
  kStorm,          // There are more requests than changes can account for.
  kUnsettled,      // In the end, something is not where it belongs.
  kRestless,       // In the end, writing does not stop.
  // A safety rule is broken. That is a fault even where no shard happened to be in the way.
  kSafetyRule,
};

absl::string_view CheckName(Check check);

struct Violation {
  Check check;
  std::string message;
};

}  // namespace sharder::sim
