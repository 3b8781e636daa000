// A ring's placement in CEL, the language of admission policies.
#pragma once

#include <string>
#include <vector>

#include "sharder/base/json.h"
#include "sharder/protocol/ring_view.h"

namespace sharder {

Json CelVariable(absl::string_view name, const std::string& expression);

// The variables that work out a new object's shard, and the patch that labels it from them. `main`
// is not empty, and the ring has a shard.
Json PlacementVariables(const RingView& ring, const std::vector<ApiResource>& main,
                        absl::string_view cluster);
std::string CelStamp(const RingView& ring, const std::vector<ApiResource>& main);

}  // namespace sharder
