// Who holds a Lease, and for how long.
#pragma once

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "sharder/base/json.h"

namespace sharder {

inline constexpr absl::Duration kDefaultLeaseDuration = absl::Seconds(15);

struct LeaseSpec {
  std::string holder;
  absl::Duration duration = kDefaultLeaseDuration;
  // Kept as text: another machine's clock only tells us that something has changed.
  std::string acquire_time;
  std::string renew_time;
  int64_t transitions = 0;

  friend bool operator==(const LeaseSpec&, const LeaseSpec&) = default;
};

// Reads the `spec` of a whole Lease. What is missing or makes no sense takes its default.
LeaseSpec ParseLeaseSpec(JsonView lease);

}  // namespace sharder
