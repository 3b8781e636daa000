// Looks for an object that is still on a shard, before the shard's Lease is deleted.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sharder/assign/connected_site.h"

namespace sharder {

// Calls back with whether there is one that the ring would move. A cluster that does not answer is
// passed over: its objects will be moved as those of an unknown shard.
[[nodiscard]] Handle SearchShard(Env& env, const std::vector<ConnectedSite>& sites,
                                 std::string shard, std::function<void(bool)> done);

}  // namespace sharder
