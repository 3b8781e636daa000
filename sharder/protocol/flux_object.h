// What a Kustomization or HelmRelease tells about itself: who chose its shard, whether Flux is at
// work on it, and whether it is part of Flux.
#pragma once

#include "sharder/api/object.h"
#include "sharder/base/json.h"

namespace sharder {

// Where the shard label came from. Among several field managers, the later value here wins.
enum class LabelOrigin {
  kUnrecorded,  // No field manager has it: their entries were cleared, or a webhook set it.
  kCopy,        // It came with a copy of an earlier object, as in a restore.
  kSharder,
  kChosen,  // Git or a person set it.
};

LabelOrigin OriginOfFluxLabel(JsonView object);

// Whether the status says that a reconciliation is under way, and not merely due to be retried.
bool IsFluxReconciling(JsonView object);

// Whether a Kustomization in Flux's namespace is the one that Flux syncs itself with.
bool IsFluxSync(const ObjectMeta& kustomization);

}  // namespace sharder
