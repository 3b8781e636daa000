// Takes one safety rule or safeguard out of the unchanged daemon, by tampering with its requests or
// its clock.
#pragma once

#include <functional>
#include <vector>

#include "absl/strings/string_view.h"
#include "test/sim/model/testbed.h"

namespace sharder::sim {

struct Sabotage {
  absl::string_view name;  // Starts with the rule's number, if it has one.
  absl::string_view effect;
  Check caught_by;
  // It lasts for as long as the Handle.
  std::function<Handle(Testbed&)> apply;
};

const std::vector<Sabotage>& Sabotages();

}  // namespace sharder::sim
