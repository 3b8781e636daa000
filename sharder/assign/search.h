// Looks for an object that is still on a shard.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sharder/assign/connected_site.h"
#include "sharder/membership/membership.h"

namespace sharder {

struct SearchArea {
  ConnectedSite where;
  std::optional<std::set<std::string>> uids;  // If set, no other objects are the ring's.
};

// Counts only those that the ring would move. If any list fails, the result is kUnknown.
[[nodiscard]] Handle SearchShard(Env& env, std::vector<SearchArea> areas, std::string shard,
                                 std::function<void(ShardObjects)> done);

}  // namespace sharder
