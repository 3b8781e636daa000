// The in-memory API server's discovery documents.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "test/sim/store.h"

namespace sharder::sim {

// The document at `path`, split at its slashes; or nothing if there is none.
std::optional<std::string> DiscoveryDocument(const Store& store,
                                             const std::vector<absl::string_view>& path);

}  // namespace sharder::sim
