// Looks for an object that is still on a shard.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sharder/assign/connected_site.h"

namespace sharder {

struct SearchArea {
  ConnectedSite where;
  std::string ns;                             // Empty for all namespaces.
  std::optional<std::set<std::string>> uids;  // If set, no other objects are the ring's.
};

// Calls back with whether there may be one that the ring would move. If a list fails, there may.
[[nodiscard]] Handle SearchShard(Env& env, std::vector<SearchArea> areas, std::string shard,
                                 std::function<void(bool)> done);

}  // namespace sharder
