// Edits what a controller writes: it keeps the labels that the controller cannot see, and puts the
// shard's label on new children.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sharder/protocol/shard_scope.h"
#include "sharder/relay/edit/hidden_labels.h"

namespace sharder {

// Of an object in JSON or protobuf. Empty for another format, or if it is malformed.
std::optional<ObjectMeta> MetadataInBody(absl::string_view body);

enum class WriteForm { kCreate, kUpdate, kApply, kMergePatch, kJsonPatch };

struct ControllerWrite {
  const RingResourceSpec& resource;
  WriteForm form;
  absl::string_view body;
  bool of_subresource = false;
};

struct KeptWrite {
  bool needs_current = false;       // Read the object, and ask again.
  std::optional<std::string> body;  // Empty if the write passes as it is.
  // The write was made conditional on the version read, so a conflict is not the controller's.
  bool made_conditional = false;
};

// `current` is null if the object has not been read, and has no uid if it does not exist. Fails for
// a write that would lose the labels.
absl::StatusOr<KeptWrite> KeepLabels(const ShardScope& scope, const PlainVersions& versions,
                                     const ControllerWrite& write, const ObjectMeta* current);

}  // namespace sharder
