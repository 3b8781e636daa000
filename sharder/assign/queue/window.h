// How many requests may be in flight, as learnt from their replies.
#pragma once

#include "absl/time/time.h"

namespace sharder {

// It grows while replies come about as fast as the fastest, so distance is made up for by overlap.
// It shrinks once they queue in the server, where they would delay new objects.
class Window {
 public:
  static constexpr int kBase = 16;

  explicit Window(int max) : max_(max) {}

  int size() const { return static_cast<int>(size_); }

  // `full` says that the window was holding requests back.
  void OnReply(absl::Duration latency, absl::Duration fastest, bool full);
  // Halves it, but not to below `floor`.
  void Halve(int floor);
  void Reset(int size);

 private:
  const double max_;
  double size_ = kBase;
};

}  // namespace sharder
