// Turns an API server's refusal into the absl::Status that api_client.h describes.
#pragma once

#include "absl/status/status.h"
#include "sharder/base/http.h"
#include "sharder/kube/wire/codec.h"

namespace sharder {

absl::Status ApiError(const ServerStatus& status);
// For a reply other than 2xx, whoever sent it.
absl::Status ApiError(const HttpResponse& reply);

}  // namespace sharder
