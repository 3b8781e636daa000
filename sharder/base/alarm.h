// A timer with a fixed callback, which can be set again and again.
#pragma once

#include <functional>
#include <utility>

#include "sharder/base/env.h"

namespace sharder {

class Alarm {
 public:
  // `callback` may destroy the Alarm.
  Alarm(Env& env, std::function<void()> callback) : env_(env), callback_(std::move(callback)) {}
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;

  // Rings at `when`, and not at the time set before. Instant::Future() cancels.
  void RingAt(Instant when);
  void RingAfter(absl::Duration delay) { RingAt(env_.Now() + delay); }

  // Rings at `when` or at the time set before, whichever is first.
  void RingBy(Instant when) {
    if (when < due_) RingAt(when);
  }
  void RingWithin(absl::Duration delay) { RingBy(env_.Now() + delay); }
  // Rings once the current callback has returned, however often it is asked.
  void RingSoon() { RingBy(Instant::Past()); }

  void Cancel() { RingAt(Instant::Future()); }
  bool pending() const { return due_ < Instant::Future(); }

 private:
  Env& env_;
  std::function<void()> callback_;
  Instant due_ = Instant::Future();
  Handle timer_;
};

}  // namespace sharder
