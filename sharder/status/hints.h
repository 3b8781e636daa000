// Names what looks like a mistake, but may be intended. A hint leaves a ring's status as it is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sharder/protocol/site.h"
#include "sharder/status/report.h"

namespace sharder {

// A ring with no resources, and weights that have no effect.
std::vector<Problem> HintsAboutRing(const RingView& ring);

// A pin that names no shard, or an unlabelled child whose owner is not marked as its controller.
std::optional<Problem> HintAboutObject(const Site& site, size_t resource, const ObjectMeta& object);
// A few hints of each kind are enough. AddExample adds `hint` unless there are that many.
bool HasEnoughExamples(ProblemKind kind, const std::vector<Problem>& hints);
void AddExample(Problem hint, std::vector<Problem>& hints);

struct StrayLeaseHint {
  std::string nearest_ring;  // Empty if none has a similar name.
  Problem hint;
};
// For a Lease whose label names none of `rings`, which are sorted.
std::optional<StrayLeaseHint> HintAboutLease(const ObjectMeta& lease,
                                             const std::vector<std::string>& rings);

// How the objects of a ring's main resources fare with its selectors.
struct Selection {
  // `change` is -1 for an object that has been deleted.
  void Count(const Site& site, size_t resource, const ObjectMeta& object, int change = 1);
  void Add(const Selection& more);
  // If there are objects, and the ring selects none.
  std::optional<Problem> Hint(const RingSpec& ring) const;

  int64_t selected = 0;
  int64_t other_namespace = 0;
  int64_t other_labels = 0;  // Of those in the ring's namespaces.
};

}  // namespace sharder
