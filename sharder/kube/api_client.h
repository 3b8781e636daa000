// Requests to one API server: credentials, deadlines, and replies turned into statuses.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "sharder/base/env.h"
#include "sharder/kube/api_error.h"
#include "sharder/kube/auth/credentials.h"
#include "sharder/kube/config/rest_config.h"

namespace sharder {

// The form in which objects come back.
enum class Accept {
  kJson,          // Whole objects.
  kMetadata,      // PartialObjectMetadata, as protobuf where the server has it, or else as JSON.
  kMetadataList,  // The same for a list.
  kAllResources,  // Of /api or /apis: every group with its resources, where the server has that.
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
  // Counts from the call, and covers credentials and retries. A write also carries what is left of
  // it as `?timeout=`, along with our field manager's name.
  absl::Duration timeout = absl::Seconds(15);
  // If set, no byte leaves later, and `timeout` counts from here for us, and from the request's
  // arrival for the server.
  std::optional<Instant> send_by;
  // Asked right before each attempt is sent. If it says no, the call fails with kCancelled.
  std::function<bool()> precondition;
  // Whether a GET counts as the verb "list" in metrics.
  bool is_list = false;
};

// A reply other than 2xx is an ApiError.
using ApiCallback = std::function<void(absl::StatusOr<HttpResponse>)>;

// Has connections of its own. It must outlive the Handles that it returns.
class ApiClient : public std::enable_shared_from_this<ApiClient> {
 public:
  static std::shared_ptr<ApiClient> Create(Env& env, RestConfig config) {
    return std::make_shared<ApiClient>(env, std::move(config));
  }
  ApiClient(Env& env, RestConfig config) : env_(env), credentials_(env, std::move(config)) {}

  // The only retry is a single one after a 401, with fresh credentials.
  [[nodiscard]] Handle Call(ApiRequest request, ApiCallback done);
  // As HttpClient::Stream.
  [[nodiscard]] Handle Stream(ApiRequest request, std::function<void(absl::string_view)> on_data,
                              ApiCallback done);

  // A further precondition of every request but GET: that we still lead.
  void SetWriteGate(std::function<bool()> gate) { write_gate_ = std::move(gate); }

  std::optional<absl::Time> credential_expiry();
  // For requests that are sent by other means, under the same identity.
  Credentials& credentials() { return credentials_; }
  Env& env() { return env_; }

 private:
  class Exchange;

  HttpClient& PoolFor(const std::shared_ptr<const Identity>& identity);

  Env& env_;
  Credentials credentials_;
  std::function<bool()> write_gate_;
  std::shared_ptr<const Identity> identity_;  // The one last used.
  std::unique_ptr<HttpClient> pool_;
};

}  // namespace sharder
