// Looks for an object that is still on a shard.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sharder/assign/connected_site.h"

namespace sharder {

// Calls back with whether there may be one that the ring would move. If a list fails, there may.
[[nodiscard]] Handle SearchShard(Env& env, const std::vector<ConnectedSite>& sites,
                                 std::string shard, std::function<void(bool)> done);

}  // namespace sharder
