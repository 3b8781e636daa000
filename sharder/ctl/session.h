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

namespace sharder {

class Session {
 public:
  Session(Invocation invocation, std::string version, std::ostream& out, std::ostream& err);
  ~Session();

  const Invocation& invocation() const { return invocation_; }
  const std::string& version() const { return version_; }
  std::ostream& out() { return out_; }
  AdminClient& admin() { return admin_; }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Ask(AdminMethod<Request, Response> method, const Request& request) {
    return admin_.Call(method, request, call_timeout());
  }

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

  const Invocation invocation_;
  const std::string version_;
  const absl::Time start_ = absl::Now();
  std::ostream& out_;
  std::ostream& err_;
  AdminClient admin_{invocation_.admin};
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace sharder
