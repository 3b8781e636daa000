// The commands that ask one question.
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "sharder/admin/answers.h"
#include "sharder/base/text.h"
#include "sharder/ctl/show.h"

namespace sharder {
namespace {

template <typename Request>
Request InCluster(const Invocation& invocation) {
  Request request;
  if (invocation.cluster) request.set_cluster(*invocation.cluster);
  return request;
}

template <typename Request>
Request AboutRing(const Invocation& invocation) {
  auto request = InCluster<Request>(invocation);
  request.set_ring(invocation.arg(0));
  return request;
}

absl::Status AddShardToPlan(const std::string& text, api::PlanRequest& request) {
  const size_t equals = text.find('=');
  uint32_t weight = 0;
  if (equals != std::string::npos &&
      (!absl::SimpleAtoi(text.substr(equals + 1), &weight) || weight == 0)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--add must be SHARD or SHARD=WEIGHT, with a weight from 1 to 16, not ", Quoted(text)));
  }
  api::PlanRequest::NewShard& shard = *request.add_add();
  shard.set_name(text.substr(0, equals));
  shard.set_weight(weight);
  return absl::OkStatus();
}

void ShowEvents(Session& session, const api::StreamEventsResponse& batch) {
  const bool json = session.invocation().json;
  if (batch.lost() > 0) {
    session.PrintResult(
        absl::StrCat("Lost ", CountOf(batch.lost(), "event"), ", as this reader fell behind."),
        Json::Object({{"lost", int64_t{batch.lost()}}}));
  }
  for (const api::Event& event : batch.events()) {
    if (json) {
      session.out() << ToJson(event, /*indent=*/false);
    } else {
      Print(event, session.out());
    }
  }
}

}  // namespace

Outcome RunStatus(Session& session) {
  auto request = AboutRing<api::GetStatusRequest>(session.invocation());
  request.set_skip_counts(session.invocation().no_counts);
  return Show(session, session.Ask(&AdminStub::GetStatus, GetStatus, request));
}

Outcome RunProblems(Session& session) {
  const auto request = AboutRing<api::ListProblemsRequest>(session.invocation());
  const auto response = session.Ask(&AdminStub::ListProblems, ListProblems, request);
  return Show(session, response, response.ok() && response->problems().empty());
}

Outcome RunPlan(Session& session) {
  const Invocation& invocation = session.invocation();
  auto request = AboutRing<api::PlanRequest>(invocation);
  for (const std::string& shard : invocation.add) {
    if (absl::Status added = AddShardToPlan(shard, request); !added.ok()) return added;
  }
  for (const std::string& shard : invocation.remove) request.add_remove(shard);
  for (const std::string& shard : invocation.cordon) request.add_cordon(shard);
  request.set_algorithm(invocation.algorithm);
  const auto response = session.Ask(&AdminStub::Plan, Plan, request);
  return Show(session, response, response.ok() && response->gaps().empty());
}

Outcome RunClusters(Session& session) {
  const auto request = InCluster<api::ListClustersRequest>(session.invocation());
  return Show(session, session.Ask(&AdminStub::ListClusters, request));
}

Outcome RunEvents(Session& session) {
  bool begun = false;
  const auto on_batch = [&](const api::StreamEventsResponse& batch) {
    if (!begun) session.Note("Following events; Ctrl-C stops.");
    begun = true;
    ShowEvents(session, batch);
    return session.out().flush().good();
  };
  const auto request = AboutRing<api::StreamEventsRequest>(session.invocation());
  const absl::Status status =
      session.router().Ask({.timeout = session.time_left(),
                            .of_sharder = [&](AdminClient& sharder, absl::Duration timeout) {
                              return sharder.Follow(request, timeout, on_batch);
                            }});
  // The sharder has the same deadline, and may end the stream a moment before we do.
  const bool time_is_up = begun && session.time_left() < absl::Milliseconds(100);
  if (status.ok() || time_is_up) return ExitCode::kOk;
  return status;
}

Outcome RunVersion(Session& session) {
  const Invocation& invocation = session.invocation();
  Json::Members json = {{"client", session.version()}};
  if (!invocation.json) session.out() << "sharderctl " << session.version() << "\n";
  absl::Status status;
  if (!invocation.client_only) {
    const auto info = session.Ask(&AdminStub::GetInfo, api::GetInfoRequest());
    status = info.status();
    if (info.ok() && invocation.json) {
      std::string server = ToJson(*info, /*indent=*/false);
      server.pop_back();
      json.emplace_back("server", Json::Raw(server));
    } else if (info.ok()) {
      const std::string leader = info->leader().empty() ? "no known leader" : info->leader();
      session.out() << Printable(absl::StrCat(
                           "sharder ", info->version(), " (", info->identity(),
                           info->leading() ? ", leader" : ", standby for " + leader, ")"))
                    << "\n";
    }
  }
  if (invocation.json) session.out() << Json::Object(json).text() << "\n";
  if (!status.ok()) return status;
  return ExitCode::kOk;
}

}  // namespace sharder
