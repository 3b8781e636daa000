// One run of sharderctl: what it was asked, whom it can ask, and where its answers go.
#pragma once

#include <memory>
#include <ostream>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "sharder/base/json.h"
#include "sharder/ctl/admin_client.h"
#include "sharder/ctl/invocation.h"
#include "sharder/ctl/kube_client.h"
#include "sharder/ctl/router.h"

namespace sharder {

// How much of a ring's status is wanted. Each includes those before it.
enum class Detail { kShards, kResources, kCounts };

class Session {
 public:
  Session(Invocation invocation, std::string version, std::ostream& out, std::ostream& err);
  ~Session();

  const Invocation& invocation() const { return invocation_; }
  const std::string& version() const { return version_; }
  std::ostream& out() { return out_; }
  Router& router() { return router_; }
  // Made on the first call.
  EventLoop& loop();

  // A question that only a sharder can answer.
  template <typename Request, typename Response>
  absl::StatusOr<Response> Ask(AdminMethod<Request, Response> method, const Request& request) {
    return Ask(method, Answer<Request, Response>(), request, {.timeout = call_timeout()});
  }
  // One that `answer` can also answer from the cluster.
  template <typename Request, typename Response>
  absl::StatusOr<Response> Ask(AdminMethod<Request, Response> method,
                               Answer<Request, Response> answer, const Request& request,
                               Question::Needs needs = Question::Needs::kObjects) {
    return Ask(method, answer, request,
               {needs, request.ring(), invocation_.cluster, call_timeout()});
  }
  // Of one ring, or of all if `ring` is empty.
  absl::StatusOr<api::GetStatusResponse> GetStatus(const std::string& ring, Detail detail,
                                                   absl::Duration timeout);

  absl::Duration call_timeout() const { return invocation_.timeout.value_or(absl::Minutes(1)); }
  // For commands that run until something happens.
  absl::Duration time_left() const;

  // The cluster of the user's kubeconfig, or another. A client must not outlive the session.
  absl::StatusOr<KubeClient> Kube();
  KubeClient Kube(RestConfig config);

  // One line on standard error, which keeps standard output for the answer.
  void Note(absl::string_view text);
  // The answer of a command that has no message of the admin API for it.
  void PrintResult(absl::string_view text, const Json& json);

 private:
  struct Runtime;

  template <typename Request, typename Response>
  absl::StatusOr<Response> Ask(AdminMethod<Request, Response> method,
                               Answer<Request, Response> answer, const Request& request,
                               Question question) {
    absl::StatusOr<Response> response;
    question.of_sharder = [&](AdminClient& sharder, absl::Duration timeout) {
      return (response = sharder.Call(method, request, timeout)).status();
    };
    const auto of_cluster = [&](KubeClient& kube, const Backend& backend, absl::Duration timeout) {
      response = kube.Await<Response>([&](Reply<Response> reply) {
        return answer(backend, request, AnswerDeadline(backend.env, timeout), std::move(reply));
      });
      return response.status();
    };
    if (answer != nullptr) question.of_cluster = of_cluster;
    if (absl::Status status = router_.Ask(question); !status.ok()) return status;
    return response;
  }

  const Invocation invocation_;
  const std::string version_;
  const absl::Time start_ = absl::Now();
  std::ostream& out_;
  std::ostream& err_;
  std::unique_ptr<Runtime> runtime_;
  Router router_{*this};
};

}  // namespace sharder
