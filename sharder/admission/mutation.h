// What a ring's policy does to a request: which shard it gives an object, if it can be sure of one.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "sharder/base/json.h"
#include "sharder/protocol/site.h"

namespace sharder {

// What a policy is written from.
struct PolicyScope {
  const Site& site;
  std::vector<size_t> resources;      // Those that it acts on: served, and the main ones first.
  bool children_follow_keys = false;  // See SiteRunner::ChildrenFollowKeys.
};

// The patch, and the variables that it uses. The ring has a shard, and the scope a resource.
std::string CelMutation(const PolicyScope& scope);
Json MutationVariables(const PolicyScope& scope);

// CEL for a list that holds the shard whose Pod has sent the request, or is empty.
std::string CelCreators(const Site& site);

}  // namespace sharder
