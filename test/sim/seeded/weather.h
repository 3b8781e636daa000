// What goes wrong with single requests.
#pragma once

#include <vector>

#include "test/sim/network.h"

namespace sharder::sim {

// After a write's time-out, unless reads fail meanwhile. A read that waits a minute settles a move.
inline constexpr absl::Duration kLatestCommit = absl::Seconds(55);

// Draws which kinds of fault there are and how often, and inflicts them while it lives.
class Weather {
 public:
  explicit Weather(Network& network);

 private:
  enum class Fault {
    kSlowConnect,
    kSlowRequest,
    kSlowServer,
    kLateCommit,
    kSlowReply,
    kLostRequest,
    kLostReply,
    kResetAfterCommit,
    kErrorAfterCommit,
    kRefused,
    kConflictOrGone,
    kTooManyRequests,
    kServerError,
    kCount,
  };

  void Inflict(Fault fault, const Call& call, Fate& fate);

  World& world_;
  std::vector<Fault> faults_;
  double rate_ = 0;
  Handle hook_;
};

// Up to `limit`, and about as often milliseconds as seconds.
absl::Duration AnyScale(World& world, absl::Duration limit);

}  // namespace sharder::sim
