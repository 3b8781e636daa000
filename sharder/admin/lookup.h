// Reads one object and the owners that bear on it, and decides about it as the daemon would.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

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
  struct Link {
    size_t resource = 0;
    ObjectMeta object;
    Decision decision;
    bool follows_owner = false;  // It goes where the next link goes.
  };
  enum class RootReason { kNoOwner, kMissingOwner, kCycle, kOwnerNotInRing, kNotSelected };

  const ObjectMeta& object() const { return chain.front().object; }
  const Decision& decision() const { return chain.front().decision; }
  // The link whose key and pin place the object.
  const Link& anchor() const;

  // The object, and then its owners: up to the root in a ring that moves whole families, and else
  // only the owner of a controlled object.
  std::vector<Link> chain;
  std::optional<RootReason> root_reason;  // Only in a ring that moves whole families.
  absl::Time created;
};

// Fails with kNotFound if there is no such object.
[[nodiscard]] Handle LookUp(const Backend& backend, LookupRequest request, Reply<Finding> done);

}  // namespace sharder
