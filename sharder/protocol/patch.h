// The writes that carry out a decision. Each is conditional, and touches our labels only.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "sharder/api/object.h"
#include "sharder/protocol/decision.h"
#include "sharder/protocol/labels.h"

namespace sharder {

// The path of a label in a JSON patch.
std::string LabelPointer(absl::string_view key);

// A merge patch that applies to this very version of the object.
std::string VersionedPatch(const LabelKeys& keys, const ObjectMeta& object,
                           const Decision& decision);

// A JSON patch that applies for as long as the uid and our labels are as in `object`, for objects
// that are written too often for VersionedPatch. A review is of one version, so a reviewed write
// has none while a process may be reconciling the object.
std::optional<std::string> LabelTestingPatch(const LabelKeys& keys, const ObjectMeta& object,
                                             const Decision& decision);

// An object can return to a shard, so a move that tests only the label could apply long after its
// retry has. A mark cannot return: it is a value of the drain label that is written once and never
// again. LabelTestingPatch tests and removes it.
bool IsMarked(const LabelKeys& keys, const ObjectMeta& object);
std::string MarkingPatch(const LabelKeys& keys, const ObjectMeta& object, uint64_t random);

// A shard's two ways to let go: a merge patch of this very version, and a JSON patch that applies
// for as long as `object` has its mark.
std::string VersionedAcknowledgement(const LabelKeys& keys, const ObjectMeta& object);
std::string MarkTestingAcknowledgement(const LabelKeys& keys, const ObjectMeta& object);

}  // namespace sharder
