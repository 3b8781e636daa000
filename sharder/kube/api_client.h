// Requests to one API server: credentials, deadlines, and replies turned into statuses.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "sharder/base/env.h"
#include "sharder/kube/config/rest_config.h"

namespace sharder {

// The form in which objects come back.
enum class Accept {
  kJson,          // Whole objects.
  kMetadata,      // PartialObjectMetadata, as protobuf where the server has it, or else as JSON.
  kMetadataList,  // The same for a list.
};

inline constexpr absl::string_view kJsonType = "application/json";
inline constexpr absl::string_view kMergePatchType = "application/merge-patch+json";
inline constexpr absl::string_view kJsonPatchType = "application/json-patch+json";
inline constexpr absl::string_view kApplyPatchType = "application/apply-patch+yaml";

struct ApiRequest {
  std::string method = "GET";
  std::string target;  // The escaped path, and a query if any.
  Accept accept = Accept::kJson;
  absl::string_view content_type = kJsonType;  // One of the constants above.
  std::string body;
  // Counts from the call, and covers credentials and retries. A write also carries it as
  // `?timeout=`, along with our field manager's name.
  absl::Duration timeout = absl::Seconds(15);
  // Asked right before each attempt is sent. If it says no, the call fails with kCancelled.
  std::function<bool()> precondition;
  // Whether a GET counts as the verb "list" in metrics.
  bool is_list = false;
};

// A reply other than 2xx is an error with the server's message and this code:
//   400, 422 kInvalidArgument   401 kUnauthenticated   403 kPermissionDenied   404 kNotFound
//   409 kAborted   410 kOutOfRange   429 kResourceExhausted   others kUnavailable
using ApiCallback = std::function<void(absl::StatusOr<HttpResponse>)>;

// The HTTP status behind such an error, or 0 if there was no reply.
int HttpCodeOf(const absl::Status& status);
// The Retry-After of such an error, or zero. Whoever retries waits at least that long.
absl::Duration RetryAfterOf(const absl::Status& status);

// Has connections of its own. It must outlive the Handles that it returns.
class ApiClient {
 public:
  static std::shared_ptr<ApiClient> Create(Env& env, RestConfig config);
  virtual ~ApiClient() = default;

  // The only retry is a single one after a 401, with fresh credentials.
  [[nodiscard]] virtual Handle Call(ApiRequest request, ApiCallback done) = 0;
  // As HttpClient::Stream.
  [[nodiscard]] virtual Handle Stream(ApiRequest request,
                                      std::function<void(absl::string_view)> on_data,
                                      ApiCallback done) = 0;

  // A further precondition of every request but GET: that we still lead.
  virtual void SetWriteGate(std::function<bool()> gate) = 0;

  virtual std::optional<absl::Time> credential_expiry() = 0;
  virtual Env& env() = 0;
};

}  // namespace sharder
