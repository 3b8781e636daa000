// Where an object ends up once the sharder has nothing left to do for it.
#pragma once

#include <cstddef>
#include <string>

#include "sharder/protocol/site.h"

namespace sharder {

// A child shares its owner's.
struct Outcome {
  std::string shard;    // Empty for none.
  bool held = false;    // It stays only because the ring does not rebalance now.
  bool pinned = false;  // It ends on its pin.
};

// For an object that follows no owner.
Outcome OutcomeOf(const Site& site, size_t resource, const ObjectMeta& object,
                  const Decision& decision);

// Whether DecideMember has placed a member by its owner, and not by its own key and pin.
bool IsPlacedByOwner(const Site& site, size_t resource, const Decision& member,
                     const Decision& owner);

}  // namespace sharder
