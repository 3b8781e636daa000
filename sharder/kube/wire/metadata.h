// Decodes metadata-only replies, in protobuf or JSON.
#pragma once

#include "absl/status/statusor.h"
#include "sharder/api/object.h"
#include "sharder/base/http.h"

namespace sharder {

// The reply to a GET or PATCH of one object with Accept::kMetadata. Passes an error through.
absl::StatusOr<ObjectMeta> DecodeMetadata(absl::StatusOr<HttpResponse> reply);

}  // namespace sharder
