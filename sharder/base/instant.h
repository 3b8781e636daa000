// A point on the monotonic clock: a type of its own, so that it cannot meet a remote timestamp.
#pragma once

#include "absl/time/time.h"

namespace sharder {

class Instant {
 public:
  // The clock's origin, which has no meaning.
  constexpr Instant() = default;

  static Instant Past() { return Instant() - absl::InfiniteDuration(); }
  static Instant Future() { return Instant() + absl::InfiniteDuration(); }

  friend Instant operator+(Instant t, absl::Duration d) { return Instant(t.offset_ + d); }
  friend Instant operator-(Instant t, absl::Duration d) { return Instant(t.offset_ - d); }
  friend absl::Duration operator-(Instant a, Instant b) { return a.offset_ - b.offset_; }
  friend bool operator==(Instant a, Instant b) { return a.offset_ == b.offset_; }
  friend bool operator<(Instant a, Instant b) { return a.offset_ < b.offset_; }
  friend bool operator>(Instant a, Instant b) { return b < a; }
  friend bool operator<=(Instant a, Instant b) { return !(b < a); }
  friend bool operator>=(Instant a, Instant b) { return !(a < b); }

 private:
  explicit Instant(absl::Duration offset) : offset_(offset) {}

  absl::Duration offset_;
};

}  // namespace sharder
