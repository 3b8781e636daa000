// Blocking calls to a Kubernetes API server, with the user's own credentials.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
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

  const std::string& server() const { return server_; }
  // The context's namespace; empty if it has none.
  const std::string& ns() const { return client_->credentials().config().ns; }
  const std::shared_ptr<ApiClient>& api() const { return client_; }

  // No call goes on for longer than this from now.
  void LimitTo(absl::Duration time) { deadline_ = client_->env().Now() + time; }

  // Waits for any operation that calls back once. `start` takes the callback, and returns a Handle
  // or a refusal.
  template <typename Result, typename Start>
  absl::StatusOr<Result> Await(const Start& start,
                               absl::Duration limit = absl::InfiniteDuration()) {
    absl::StatusOr<Result> result = absl::DeadlineExceededError("no answer in time");
    const absl::StatusOr<Handle> work = start([this, &result](absl::StatusOr<Result> outcome) {
      result = std::move(outcome);
      Quit();
    });
    if (!work.ok()) return work.status();
    RunFor(limit);
    return result;
  }
  // Keeps the loop going while `task`, which must not use it, runs on another thread.
  void RunBeside(const std::function<void()>& task);

  absl::StatusOr<HttpResponse> Call(ApiRequest request);
  absl::StatusOr<JsonDocument> Get(std::string path);
  // Makes `count` requests, a few at a time. No more are started once `on_reply` returns false.
  void CallMany(size_t count, const std::function<ApiRequest(size_t)>& make,
                const std::function<bool(size_t, absl::StatusOr<HttpResponse>)>& on_reply);
  absl::Status List(Query query, const std::function<void(const Object&)>& on_object);

  // Says what failed and where, with a code that gives the right exit code.
  absl::Status Failure(absl::string_view attempt, const absl::Status& status) const;

 private:
  void RunFor(absl::Duration limit);
  void Quit();

  EventLoop& loop_;
  std::string server_;
  std::shared_ptr<ApiClient> client_;
  Instant deadline_ = Instant::Future();
};

}  // namespace sharder
