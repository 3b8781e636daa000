#include "sharder/ctl/leader_link.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

// The API server waits long for a node that does not answer.
constexpr absl::Duration kTimeToOpen = absl::Seconds(15);

absl::Status NoWayTo(const std::string& pod, const absl::Status& status) {
  const std::string failure =
      absl::StrCat("cannot reach the leader in ", pod, ": ", status.message());
  if (absl::IsPermissionDenied(status)) {
    return absl::FailedPreconditionError(
        absl::StrCat(failure, R"(; you need "get" and "create" on pods/portforward there)"));
  }
  return absl::UnavailableError(absl::StrCat(
      failure, absl::IsNotFound(status) ? "; if it runs elsewhere, give --address" : ""));
}

}  // namespace

absl::StatusOr<std::unique_ptr<LeaderLink>> LeaderLink::Open(KubeClient& kube,
                                                             const Installation& installation,
                                                             const Leadership& leadership) {
  if (leadership.state != Leadership::State::kLed) {
    return absl::UnavailableError(absl::StrCat("this needs the leader, but ", leadership.summary));
  }
  const Settings& settings = installation.settings;
  if (!settings.admin) {
    return absl::UnavailableError(
        "this needs the leader's admin API, which its --admin-bind-address turns off");
  }
  if (settings.admin_tls) {
    return absl::UnavailableError(
        "the leader's admin API wants a client certificate; give --address and the --tls-* flags");
  }
  if (!IsDnsSubdomain(leadership.pod())) {
    return absl::UnavailableError(absl::StrCat("the leader, ", Quoted(leadership.identity),
                                               ", is not named after a Pod; give --address"));
  }

  const PodPort target{installation.ns(), leadership.pod(), settings.admin->port.value_or(0)};
  const std::string name = absl::StrCat("Pod ", QualifiedName(target.ns, target.pod));
  std::unique_ptr<PortForward> forward;
  const absl::StatusOr<int> socket = kube.Await<int>(
      [&](auto done) {
        forward = PortForward::Open(*kube.api(), target, done);
        return Handle();
      },
      kTimeToOpen);
  if (!socket.ok()) return NoWayTo(name, socket.status());
  return std::make_unique<LeaderLink>(kube, name, std::move(forward), *socket);
}

LeaderLink::LeaderLink(KubeClient& kube, std::string name, std::unique_ptr<PortForward> forward,
                       int socket)
    : kube_(kube), name_(std::move(name)), forward_(std::move(forward)), client_(socket, name_) {}

absl::Status LeaderLink::Use(const std::function<absl::Status(AdminClient&)>& call) {
  absl::Status status;
  kube_.RunBeside([&] { status = call(client_); });
  if (!absl::IsUnavailable(status) || forward_->complaint().empty()) return status;
  return NoWayTo(name_, absl::UnavailableError(forward_->complaint()));
}

}  // namespace sharder
