// Delays for retries.
#pragma once

#include "absl/time/time.h"
#include "sharder/base/env.h"

namespace sharder {

// A uniformly random duration from `low` to `high`.
absl::Duration RandomBetween(Env& env, absl::Duration low, absl::Duration high);

// Doubles from `first` to `limit`. Jitter shortens each delay by up to a quarter.
class Backoff {
 public:
  Backoff(absl::Duration first, absl::Duration limit) : first_(first), limit_(limit) {}

  absl::Duration Next(Env& env) { return Delay(env, failures_++); }
  void Reset() { failures_ = 0; }

  // The delay that follows `failures` earlier ones, for callers that keep their own count.
  absl::Duration Delay(Env& env, int failures) const;

 private:
  absl::Duration first_;
  absl::Duration limit_;
  int failures_ = 0;
};

}  // namespace sharder
