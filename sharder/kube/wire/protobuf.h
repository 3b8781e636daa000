// Reads the few fields that we need from Kubernetes' protobuf messages, and skips the rest.
#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "sharder/kube/wire/codec.h"

namespace sharder::protobuf {

// Whether a body starts with the four bytes that mark an object in protobuf.
bool HasMagic(absl::string_view body);

// All of these throw a protozero::exception for a malformed message.
ObjectMeta ReadObject(absl::string_view body);
// Empty if the body is of another kind.
std::optional<ServerStatus> ReadStatus(absl::string_view body);
// Stops at the first object past kMaxObjectsInReply.
ObjectList ReadList(absl::string_view body);
WatchEvent ReadEvent(absl::string_view frame);

}  // namespace sharder::protobuf
