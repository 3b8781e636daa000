// Edits a Kubernetes object in protobuf without knowing its type, and copies all else as it is.
// Each function throws a protozero::exception for a malformed message.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "sharder/relay/edit/hidden_labels.h"

namespace sharder::protobuf {

// The numbers of fields, from k8s.io/apimachinery's generated.proto files.
inline constexpr uint32_t kEnvelopeObject = 2;
inline constexpr uint32_t kObjectMetadata = 1;
inline constexpr uint32_t kListItems = 2;
inline constexpr uint32_t kEventObject = 2;
inline constexpr uint32_t kExtensionRaw = 1;
inline constexpr size_t kMagicBytes = 4;

// Overwrites the labels of all rings in an ObjectMeta with fields that no reader knows, and so
// skips. They are as long as the labels, because a list states its length before its first item.
HiddenLabels BlankRingLabels(std::string& metadata);

// Sets labels in a whole body, and its resourceVersion unless that is empty.
std::string WithLabels(absl::string_view body, const Labels& labels,
                       absl::string_view resource_version);

}  // namespace sharder::protobuf
