#include "sharder/api/lease_spec.h"

#include <algorithm>
#include <limits>

namespace sharder {

LeaseSpec ParseLeaseSpec(JsonView lease) {
  constexpr int64_t kMaxInt32 = std::numeric_limits<int32_t>::max();
  const JsonView spec = lease["spec"];
  LeaseSpec parsed{.holder = spec["holderIdentity"].string(),
                   .acquire_time = spec["acquireTime"].string(),
                   .renew_time = spec["renewTime"].string(),
                   .transitions = std::clamp<int64_t>(
                       spec["leaseTransitions"].integer().value_or(0), 0, kMaxInt32)};
  const int64_t seconds = spec["leaseDurationSeconds"].integer().value_or(0);
  if (seconds > 0) parsed.duration = absl::Seconds(std::min(seconds, kMaxInt32));
  // Without its times a Lease has the default duration, but one that asks for more is believed.
  if (parsed.acquire_time.empty() || parsed.renew_time.empty()) {
    parsed.duration = std::max(parsed.duration, kDefaultLeaseDuration);
  }
  return parsed;
}

}  // namespace sharder
