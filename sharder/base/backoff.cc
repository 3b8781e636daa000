#include "sharder/base/backoff.h"

#include <algorithm>
#include <cmath>

namespace sharder {

absl::Duration RandomBetween(Env& env, absl::Duration low, absl::Duration high) {
  const double fraction = std::ldexp(static_cast<double>(env.Random() >> 11), -53);
  return low + (high - low) * fraction;
}

absl::Duration Backoff::Delay(Env& env, int failures) const {
  const absl::Duration delay = std::min(limit_, first_ * std::ldexp(1.0, std::min(failures, 40)));
  return RandomBetween(env, delay * 0.75, delay);
}

}  // namespace sharder
