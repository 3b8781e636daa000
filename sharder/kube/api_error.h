// Turns an API server's refusal into an absl::Status.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "sharder/base/http.h"
#include "sharder/kube/wire/codec.h"

namespace sharder {

// A longer Retry-After counts as this, so that one bad reply cannot end a cluster's service.
inline constexpr absl::Duration kMaxRetryAfter = absl::Minutes(5);

// An error with the server's message and this code:
//   400, 422 kInvalidArgument   401 kUnauthenticated   403 kPermissionDenied   404 kNotFound
//   409 kAborted   410 kOutOfRange   429 kResourceExhausted   others kUnavailable
absl::Status ApiError(const ServerStatus& status);
// For a reply other than 2xx, whoever sent it.
absl::Status ApiError(const HttpResponse& reply);

// The HTTP status behind such an error, or 0 if there was no reply.
int HttpCodeOf(const absl::Status& status);
// Whether a write that has failed thus may have been committed, or may be yet.
bool MayTakeEffect(const absl::Status& status);
// The token with which a list can go on after such a 410, or "".
std::string ContinueTokenOf(const absl::Status& status);
// The Retry-After of such an error, or zero. Whoever retries waits at least that long.
absl::Duration RetryAfterOf(const absl::Status& status);

}  // namespace sharder
