// Blocking calls to a Kubernetes API server, with the user's own credentials.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/kube/api_client.h"
#include "sharder/kube/query.h"

namespace sharder {

class EventLoop;

class KubeClient {
 public:
  // `loop` must outlive the client, and runs only during its calls.
  KubeClient(EventLoop& loop, RestConfig config);

  absl::StatusOr<HttpResponse> Call(ApiRequest request);
  // Makes `count` requests, a few at a time. No more are started once `on_reply` returns false.
  void CallMany(size_t count, const std::function<ApiRequest(size_t)>& make,
                const std::function<bool(size_t, absl::StatusOr<HttpResponse>)>& on_reply);
  absl::Status List(Query query, const std::function<void(const Object&)>& on_object);

  // Says what failed and where, with a code that gives the right exit code.
  absl::Status Failure(absl::string_view attempt, const absl::Status& status) const;

 private:
  EventLoop& loop_;
  std::string server_;
  std::shared_ptr<ApiClient> client_;
};

}  // namespace sharder
