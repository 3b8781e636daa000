// Reads one object, and its owner if it has one, and decides about it as the daemon would.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "sharder/admin/call.h"
#include "sharder/protocol/decision.h"

namespace sharder {

struct LookupRequest {
  ConnectedSite cluster;
  size_t resource = 0;
  std::string ns;
  std::string name;
  Instant deadline = Instant::Future();
};

struct Finding {
  ObjectMeta object;
  absl::Time created;
  std::optional<ObjectMeta> owner;  // If it exists and is of a main resource.
  Decision decision;
};

// Fails with kNotFound if there is no such object.
[[nodiscard]] Handle LookUp(const Backend& backend, LookupRequest request, Reply<Finding> done);

}  // namespace sharder
