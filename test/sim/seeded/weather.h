// What goes wrong with single requests.
#pragma once

#include <vector>

#include "test/sim/network.h"

namespace sharder::sim {

// Draws which kinds of fault there are and how often, and inflicts them while it lives. No write
// commits later than the safety rules' bound T.
class Weather {
 public:
  explicit Weather(Network& network);

 private:
  enum class Fault {
    kSlowRequest,
    kSlowServer,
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
