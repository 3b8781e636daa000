// What goes wrong with whole kinds of requests, and for a long time.
#pragma once

#include <set>
#include <string>

#include "test/sim/model/testbed.h"
#include "test/sim/seeded/hindrances.h"

namespace sharder::sim {

// While it lives, it also keeps every late write within the assumptions of docs/safety.md,
// whatever has made that write late.
class Outages {
 public:
  Outages(Testbed& bed, const Hindrances& hindrances);

  // Each lasts for as long as its Handle. `expected` says how long that will be at most.
  [[nodiscard]] Handle BeginAny(absl::Duration expected);
  // The sharder must work through this one, so it need never end.
  [[nodiscard]] Handle CutWatches(ApiServer& cluster);
  [[nodiscard]] Handle FailLeaseWrites();
  [[nodiscard]] Handle FailLists(ApiServer& cluster);
  [[nodiscard]] Handle SlowDownConnects(ApiServer& cluster);
  [[nodiscard]] Handle LoseQuorum(ApiServer& cluster, absl::Duration duration);

 private:
  Handle SlowDownAdmission(ApiServer& cluster);
  bool MayCommitLate(const Call& call);

  Testbed& bed_;
  World& world_;
  const Hindrances& hindrances_;
  std::multiset<std::string> unreadable_;  // The URLs of clusters whose objects cannot be read.
  Handle gate_;
};

}  // namespace sharder::sim
