// What a ring's Leases amount to, once each has been judged. The daemon judges them on its own
// clock, and sharderctl by their timestamps.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "sharder/protocol/lease.h"
#include "sharder/protocol/ring_view.h"
#include "sharder/status/report.h"

namespace sharder {

struct JudgedLease {
  const Lease& lease;
  Verdict verdict;
};

struct Roster {
  std::vector<Shard> shards;
  std::vector<Problem> problems;

  friend bool operator==(const Roster&, const Roster&) = default;
};

// `leases` have the ring's label, and are sorted by namespace and name. `on_complaint` may be
// empty.
Roster NativeRoster(const RingSpec& ring, const std::vector<JudgedLease>& leases,
                    const std::function<void(const Lease&, const Problem&)>& on_complaint = {});

// For the next two, `leases` are those in Flux's namespace.
Roster FluxRoster(const FluxSpec& flux, const std::vector<JudgedLease>& leases);

// The instances of a Flux controller that are running, by the names of their Leases.
struct FluxInstances {
  static FluxInstances Of(const FluxSpec& flux, const std::vector<JudgedLease>& leases);

  // As in Membership.
  bool MayBeRunning(const FluxSpec& flux, const std::string& shard) const;

  std::set<std::string> running;
  std::set<std::string> outsiders;  // Those that are not listed shards.
};

// What to tell an operator who has no shard.
std::string AdviceOnNoShard(const RingSpec& ring);

}  // namespace sharder
