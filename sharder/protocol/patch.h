// The writes that carry out a decision. Each is conditional, and touches our labels only.
#pragma once

#include <optional>
#include <string>

#include "sharder/api/object.h"
#include "sharder/protocol/decision.h"
#include "sharder/protocol/labels.h"

namespace sharder {

// A merge patch that applies to this very version of the object.
std::string VersionedPatch(const LabelKeys& keys, const ObjectMeta& object,
                           const Decision& decision);

// A JSON patch that applies for as long as the uid and our labels are as in `object`, for objects
// that are written too often for VersionedPatch. Only kAssign and kDrain have one: a move could
// match again after its shard has come back. Nor has a reviewed write: the review is of one
// version.
std::optional<std::string> LabelTestingPatch(const LabelKeys& keys, const ObjectMeta& object,
                                             const Decision& decision);

}  // namespace sharder
