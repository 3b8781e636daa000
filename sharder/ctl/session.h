// One run of sharderctl: what it was asked, whom it can ask, and where its answers go.
#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "sharder/base/json.h"
#include "sharder/ctl/admin_client.h"
#include "sharder/ctl/invocation.h"
#include "sharder/ctl/kube_client.h"

namespace sharder {

class Session {
 public:
  // `admin` replaces the client that the invocation asks for.
  Session(Invocation invocation, std::string version, std::ostream& out, std::ostream& err,
          std::unique_ptr<AdminClient> admin = nullptr);
  ~Session();

  const Invocation& invocation() const { return invocation_; }
  const std::string& version() const { return version_; }
  std::ostream& out() { return out_; }

  absl::StatusOr<AdminClient*> Admin();

  template <typename Request>
  auto Ask(const Request& request, absl::Duration timeout)
      -> decltype(std::declval<AdminClient>().Call(request, timeout)) {
    const absl::StatusOr<AdminClient*> admin = Admin();
    if (!admin.ok()) return admin.status();
    return (*admin)->Call(request, timeout);
  }
  template <typename Request>
  auto Ask(const Request& request) {
    return Ask(request, call_timeout());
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
  void Conclude(absl::string_view text, const Json& json);

 private:
  struct Runtime;

  const Invocation invocation_;
  const std::string version_;
  const absl::Time start_ = absl::Now();
  std::ostream& out_;
  std::ostream& err_;
  std::unique_ptr<AdminClient> admin_;
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace sharder
