// Reads a ring and its Leases past the daemon's watches, to tell whether those have caught up.
#pragma once

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "sharder/admin/call.h"
#include "sharder/kube/query.h"
#include "sharder/protocol/lease.h"

namespace sharder {

struct FreshRing {
  RingSpec spec;
  std::string uid;
  absl::Time created;
  std::vector<Lease> leases;  // From ReadRingAndLeases only.
};

// Finds the Leases that count as shards, in as few namespaces as the ring allows.
std::vector<Query> NarrowLeaseQueries(const RingSpec& ring);

[[nodiscard]] Handle ReadRing(const Backend& backend, const std::string& name,
                              Reply<FreshRing> done);
[[nodiscard]] Handle ReadRingAndLeases(const Backend& backend, const std::string& name,
                                       Reply<FreshRing> done);

// The first change that `ring`, which has a view, does not show yet; empty if there is none.
std::string UnseenChange(const RingReport& ring, const FreshRing& fresh);

}  // namespace sharder
