#include "test/sim/model/violation.h"

namespace sharder::sim {

absl::string_view CheckName(Check check) {
  switch (check) {
    case Check::kOverlap:
      return "overlap";
    case Check::kChildOrder:
      return "child order";
    case Check::kForeignChange:
      return "foreign change";
    case Check::kHeldUp:
      return "held up";
    case Check::kUnreported:
      return "unreported";
    case Check::kStorm:
      return "storm";
    case Check::kUnsettled:
      return "unsettled";
    case Check::kRestless:
      return "restless";
    case Check::kSafetyRule:
      return "safety rule";
  }
  return "";
}

}  // namespace sharder::sim
