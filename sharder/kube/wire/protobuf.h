// Reads the few fields that we need from Kubernetes' protobuf messages, and skips the rest.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "sharder/kube/wire/codec.h"

namespace sharder::protobuf {

// Whether a body starts with the four bytes that mark an object in protobuf.
bool HasMagic(absl::string_view body);

// All of these return nothing for a malformed message.
std::optional<ObjectMeta> ReadObject(absl::string_view body);
std::optional<ServerStatus> ReadStatus(absl::string_view body);
// Stops at the first object past kMaxObjectsInReply.
std::optional<ObjectList> ReadList(absl::string_view body);

// Both point into the frame.
struct RawEvent {
  absl::string_view type;
  absl::string_view object;  // A body of its own.
};
std::optional<RawEvent> ReadEvent(absl::string_view frame);

}  // namespace sharder::protobuf
