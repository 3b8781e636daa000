// Reads one object, and its owner if it has one, and decides about it as the daemon would.
#pragma once

#include <optional>

#include "absl/time/time.h"
#include "sharder/admin/call.h"
#include "sharder/protocol/decision.h"

namespace sharder {

struct LookupRequest {
  ConnectedSite cluster;
  ObjectId id;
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
