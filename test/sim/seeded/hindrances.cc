#include "test/sim/seeded/hindrances.h"

namespace sharder::sim {

absl::Duration Hindrances::LastHindered(const std::string& sharder, Activity activity) const {
  if (network_.IsAnyHeldUp([&](const Call& call) {
        return call.from == sharder && Hinders(call, Ending::kHeldUp, activity);
      })) {
    return network_.world().now();
  }
  const auto found = last_.find({sharder, activity});
  return found == last_.end() ? -absl::InfiniteDuration() : found->second;
}

bool Hindrances::Hinders(const Call& call, Ending ending, Activity activity) {
  const bool election = call.About("/sharding-system/leases");
  switch (activity) {
    case Activity::kKeepingFences:
      return call.About("/leases");
    case Activity::kReporting:
      return election ||
             (call.is_write() ? call.About("/controllerrings/") : ending == Ending::kHeldUp);
    case Activity::kAssigning:
      return election || !call.is_write() || !call.About("/leases/");
  }
  return false;
}

void Hindrances::OnEnded(const Call& call, Ending ending) {
  if (ending == Ending::kInOrder) return;
  for (const Activity activity :
       {Activity::kKeepingFences, Activity::kReporting, Activity::kAssigning}) {
    if (Hinders(call, ending, activity)) last_[{call.from, activity}] = network_.world().now();
  }
}

}  // namespace sharder::sim
