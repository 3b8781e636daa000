// Lets new and changed clusters in a few at a time.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "sharder/base/alarm.h"

namespace sharder {

// Checking a cluster's certificates and connecting to it costs milliseconds. A thousand at once
// would stall the loop for so long that Leases seem to expire.
class Intake {
 public:
  // When the source came to be, and its name. The oldest goes first, and so wins a contested name.
  using Ticket = std::pair<absl::Time, std::string>;

  explicit Intake(Env& env) : turn_(env, [this] { TakeTurn(); }) {}

  // Replaces the work that waits under the same ticket.
  void Add(Ticket ticket, std::function<void()> work);
  void Cancel(const Ticket& ticket) { waiting_.erase(ticket); }
  bool idle() const { return waiting_.empty(); }

 private:
  void TakeTurn();

  std::map<Ticket, std::function<void()>> waiting_;
  Alarm turn_;
};

}  // namespace sharder
