// A model of what the admission policy does to an acknowledgement. The API server here runs no CEL.
#pragma once

#include <string>

#include "test/sim/store.h"

namespace sharder::sim {

// If the ring asks for it, the acknowledgement of a drain that names the next shard takes the
// object there. `control` holds the ring.
void CarryToNextShard(const Store& control, const std::string& ring, const StoredObject& before,
                      Draft& after);

}  // namespace sharder::sim
