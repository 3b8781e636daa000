#include "sharder/ctl/router.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/ctl/session.h"
#include "sharder/ctl/snapshot.h"

namespace sharder {
namespace {

using Needs = Question::Needs;

// A refusal comes at once.
constexpr absl::Duration kLongestKnock = absl::Seconds(3);

bool IsOutOfTouch(const absl::Status& status) {
  const ExitCode code = ExitCodeOf(status);
  return code == ExitCode::kUnreachable || code == ExitCode::kStandby;
}

}  // namespace

Router::Router(Session& session) : session_(session), addressed_(session.invocation().admin) {}

bool Router::UsesAddress() {
  if (uses_address_) return *uses_address_;
  const Invocation& invocation = session_.invocation();
  if (invocation.from != Source::kAuto || invocation.admin.given) {
    return *(uses_address_ = invocation.from == Source::kAuto);
  }
  session_.loop();  // It must be there before gRPC's threads.
  // With a call, as a connection that is opened and dropped can end a kubectl port-forward.
  const auto info = addressed_.Call(&AdminStub::GetInfo, api::GetInfoRequest(), kLongestKnock);
  uses_address_ = !NothingListens(info.status());
  if (*uses_address_ && !invocation.context.empty()) {
    session_.Note(
        absl::StrCat("Asking the sharder at ", invocation.admin.address,
                     ", whatever its cluster; --from=kubeconfig asks that of --context."));
  }
  return *uses_address_;
}

absl::Status Router::Ask(const Question& question) {
  read_cluster_ = false;
  if (UsesAddress()) return question.of_sharder(addressed_, question.timeout);

  deadline_ = absl::Now() + question.timeout;
  if (absl::Status connected = Connect(); !connected.ok()) return connected;
  const Source from = session_.invocation().from;
  if (from == Source::kCluster && !question.of_cluster) {
    return absl::InvalidArgumentError("only a sharder knows that; leave out --from=cluster");
  }
  if (leader_ != nullptr || from == Source::kLeader || !question.of_cluster) {
    return AskLeader(question);
  }
  const absl::StatusOr<Leadership> leadership = Leadership::Read(*kube_, *installation_);
  if (!leadership.ok()) return leadership.status();
  absl::Status status = AskCluster(question, *leadership);
  if (status.ok() && read_cluster_ && !question.quiet) NoteBasis(question, *leadership);
  return status;
}

absl::Status Router::Connect() {
  const Invocation& invocation = session_.invocation();
  if (!kube_) {
    absl::StatusOr<KubeClient> kube = session_.Kube();
    const bool asked_for = invocation.from != Source::kAuto || !invocation.kubeconfig.empty() ||
                           !invocation.context.empty();
    if (!kube.ok() && asked_for) return kube.status();
    if (!kube.ok()) {
      return absl::UnavailableError(
          absl::StrCat("cannot reach the sharder at ", invocation.admin.address,
                       ": connection refused; nor a cluster: ", kube.status().message()));
    }
    kube_.emplace(*std::move(kube));
  }
  kube_->LimitTo(time_left());
  if (installation_) return absl::OkStatus();
  absl::StatusOr<Installation> found = Installation::Find(*kube_, invocation);
  if (!found.ok()) return found.status();
  installation_ = *std::move(found);
  return absl::OkStatus();
}

absl::Status Router::AskCluster(const Question& question, const Leadership& leadership) {
  if (question.needs == Needs::kRing) return Read(question, Snapshot());
  absl::StatusOr<Snapshot> snapshot =
      Snapshot::Take(*kube_, *installation_, leadership, question.ring);
  if (!snapshot.ok()) return snapshot.status();

  const bool names_cluster = !question.cluster.value_or("").empty();
  const bool covers_fleet = !question.cluster && snapshot->has_fleet();
  if (question.needs == Needs::kShards || (!names_cluster && !covers_fleet)) {
    return Read(question, *snapshot);
  }
  absl::Status status =
      absl::UnavailableError("only the leader reaches workload clusters; leave out --from=cluster");
  if (session_.invocation().from != Source::kCluster) {
    status = AskLeader(question);
    if (leader_ != nullptr) return status;
  }
  if (names_cluster || (question.needs == Needs::kObject && !snapshot->has_control_cluster())) {
    return status;
  }
  snapshot->LeaveOutFleet(std::string(status.message()));
  return Read(question, *snapshot);
}

absl::Status Router::AskLeader(const Question& question) {
  if (leader_ == nullptr) {
    const absl::StatusOr<Leadership> leadership = Leadership::Read(*kube_, *installation_);
    if (!leadership.ok()) return leadership.status();
    auto link = LeaderLink::Open(*kube_, *installation_, *leadership);
    if (!link.ok()) return link.status();
    leader_ = *std::move(link);
  }
  absl::Status status =
      leader_->Use([&](AdminClient& client) { return question.of_sharder(client, time_left()); });
  if (IsOutOfTouch(status)) leader_.reset();
  return status;
}

absl::Status Router::Read(const Question& question, const Snapshot& snapshot) {
  read_cluster_ = true;
  const Backend backend{
      .env = kube_->api()->env(),
      .sharder = snapshot,
      .control = kube_->api(),
      .version = session_.version(),
      .own_namespace = installation_->ns(),
      .own_account = installation_->account,
      .default_namespace_selector = installation_->options().default_namespace_selector,
      .in_daemon = false};
  return question.of_cluster(*kube_, backend, time_left());
}

void Router::NoteBasis(const Question& question, const Leadership& leadership) {
  const auto note = [this](const auto&... parts) {
    const auto [text, is_new] = noted_.insert(absl::StrCat(parts...));
    if (is_new) session_.Note(*text);
  };
  if (question.needs != Needs::kRing && leadership.state == Leadership::State::kNoLeader) {
    note("Warning: ", leadership.summary, " (", kube_->server(), "). Shards keep their objects, ",
         "but none is assigned or moved, and the ring's status is as the last leader left it.");
  } else if (question.needs != Needs::kRing) {
    note("Read from the cluster at ", kube_->server(), "; ", leadership.summary,
         ". Only a leader knows its queues and watches (--from=leader).");
  }
  if (!installation_->why_assumed.empty()) {
    note("Assuming a sharder in ", installation_->ns(), " with the default config, as ",
         installation_->why_assumed, " (--sharder-namespace, --sharder-config).");
  }
}

}  // namespace sharder
