// Bounds how many Leases are being worked on at once.
#pragma once

#include <cstddef>
#include <functional>
#include <list>

#include "sharder/base/alarm.h"

namespace sharder {

class Turns {
 public:
  Turns(Env& env, size_t at_once) : free_(at_once), serve_(env, [this] { Serve(); }) {}

  // First come, first served. The turn lasts as long as the Handle, which must not outlive us.
  [[nodiscard]] Handle Await(std::function<void()> on_turn);

 private:
  class Ticket;

  void Serve();

  size_t free_;
  std::list<Ticket*> waiting_;
  Alarm serve_;
};

}  // namespace sharder
