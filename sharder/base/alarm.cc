#include "sharder/base/alarm.h"

#include <algorithm>

namespace sharder {

void Alarm::RingAt(Instant when) {
  due_ = when;
  timer_.reset();
  if (!pending()) return;
  timer_ = env_.After(std::max(when - env_.Now(), absl::ZeroDuration()), [this] {
    due_ = Instant::Future();
    const std::function<void()> callback = callback_;
    callback();
  });
}

}  // namespace sharder
