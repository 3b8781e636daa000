#include "sharder/admin/describe.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"
#include "sharder/protocol/flux.h"

namespace sharder {
namespace {

double WholeMilliseconds(absl::Duration duration) {
  return static_cast<double>(absl::ToInt64Milliseconds(duration)) / 1000;
}

const char* WatchState(const RingReport& ring, const std::string& cluster,
                       const WatchReport& watch) {
  if (!watch.missing_verbs.empty()) return "forbidden";
  if (watch.watching) return "watching";
  if (watch.age == kUnknownAge) return "unknown";
  if (watch.served) return ring.view && ring.view->available().empty() ? "idle" : "down";
  const bool absent = std::any_of(ring.problems.begin(), ring.problems.end(), [&](const auto& p) {
    return p.kind == ProblemKind::kResourceNotServed && Concerns(p, cluster);
  });
  return absent ? "not-served" : "down";
}

// A plugin may be failing while its last credential is good, and the cluster has another fault.
std::string ClusterError(const ClusterReport& cluster) {
  if (cluster.plugin_failure.empty()) return cluster.error;
  if (cluster.error.empty() || absl::StrContains(cluster.error, "exec plugin")) {
    return cluster.plugin_failure;
  }
  return absl::StrCat(cluster.plugin_failure, "; ", cluster.error);
}

const char* ClusterState(const ClusterReport& cluster) {
  if (!cluster.reachable) return "unused";
  return *cluster.reachable ? "reachable" : "unreachable";
}

}  // namespace

// Text that may come from a server or a file goes through Printable, as protobuf insists on UTF-8.

api::Shard DescribeShard(const RingView& view, const std::string& name) {
  api::Shard out;
  out.set_name(Printable(name));
  const Shard* shard = view.Find(name);
  if (shard == nullptr) {
    out.set_state("unknown");
    return out;
  }
  out.set_state(std::string(StateName(shard->state)));
  out.set_available(view.IsAvailable(name));
  out.set_in_grace_period(shard->away);
  out.set_cordoned(shard->cordoned);
  out.set_receives_objects(view.IsPlaced(name));
  out.set_weight(shard->weight);
  out.set_lease_namespace(shard->lease_namespace);
  out.set_lease_name(shard->lease_name);
  out.set_lease_uid(shard->lease_uid);
  if (view.spec().flux) out.set_flux_selector(FluxSelector(name));
  return out;
}

api::Settings DescribeSettings(const RingReport& ring) {
  const RingSpec& spec = ring.view->spec();
  api::Settings out;
  out.set_algorithm(std::string(AlgorithmName(spec.algorithm)));
  out.set_partition_by(std::string(PartitionName(spec.partition_by)));
  out.set_paused(spec.paused);
  out.set_failover_grace_period_seconds(WholeMilliseconds(ring.view->handover().grace_period()));
  out.set_max_concurrent_drains(spec.max_concurrent_drains.value_or(0));
  out.set_admission_policy(spec.admission_policy);
  out.set_admission_policy_active(ring.policy_active);
  if (spec.flux) out.set_flux_controller(spec.flux->controller);
  out.set_rebalances(ring.view->handover().rebalances());
  out.set_moves_whole_families(spec.moves_whole_families());
  if (spec.children_lead_time) {
    out.set_children_lead_time_seconds(WholeMilliseconds(*spec.children_lead_time));
  }
  return out;
}

api::Watch DescribeWatch(const RingReport& ring, const std::string& cluster,
                         const WatchReport& watch) {
  api::Watch out;
  out.set_ring(ring.name);
  out.set_cluster(Printable(cluster));
  out.set_resource(watch.spec.name.ToString());
  out.set_namespace_(watch.ns);
  out.set_role(RoleName(watch.spec.role));
  out.set_state(WatchState(ring, cluster, watch));
  if (watch.age != kUnknownAge) out.set_age_seconds(WholeMilliseconds(watch.age));
  for (const std::string& verb : watch.missing_verbs) out.add_missing_verbs(verb);
  return out;
}

api::Problem DescribeProblem(const std::string& ring, const Problem& problem) {
  api::Problem out;
  out.set_kind(std::string(ProblemName(problem.kind)));
  out.set_ring(ring);
  if (problem.cluster) out.set_cluster(Printable(*problem.cluster));
  out.set_resource(problem.resource);
  out.set_object(Printable(problem.object));
  out.set_message(Printable(problem.message));
  if (problem.age != kUnknownAge) out.set_age_seconds(WholeMilliseconds(problem.age));
  return out;
}

api::Gap DescribeGap(const Gap& gap) {
  api::Gap out;
  out.set_cluster(Printable(gap.cluster));
  out.set_resource(gap.resource);
  out.set_error(Printable(gap.error));
  return out;
}

api::Event DescribeEvent(const WriteEvent& event) {
  api::Event out;
  *out.mutable_time() = DescribeTime(event.time);
  out.set_ring(event.ring);
  out.set_cluster(Printable(event.cluster));
  out.set_resource(event.resource.ToString());
  out.set_object(Printable(QualifiedName(event.ns, event.name)));
  out.set_action(std::string(ActionName(event.decision.action)));
  out.set_reason(std::string(ReasonName(event.decision.reason)));
  out.set_from(Printable(event.decision.from));
  out.set_to(event.decision.to);
  return out;
}

google::protobuf::Timestamp DescribeTime(absl::Time time) {
  // JSON has no form for a Timestamp past the year 9999, and a token may claim any expiry.
  const int64_t millis = std::clamp<int64_t>(absl::ToUnixMillis(time), 0, 253'402'300'799'000);
  google::protobuf::Timestamp out;
  out.set_seconds(millis / 1000);
  out.set_nanos(static_cast<int32_t>(millis % 1000 * 1'000'000));
  return out;
}

std::string RoleName(Role role) { return role == Role::kMain ? "main" : "controlled"; }

bool Concerns(const Problem& problem, const std::optional<std::string>& cluster) {
  return !cluster || !problem.cluster || problem.cluster == cluster;
}

api::GetInfoResponse GetInfo(const Backend& backend) {
  const Report report = backend.sharder.MakeReport();
  api::GetInfoResponse out;
  out.set_version(backend.version);
  out.set_identity(Printable(report.identity));
  out.set_leader(Printable(report.leading ? report.identity : report.leader));
  out.set_leading(report.leading);
  return out;
}

absl::StatusOr<api::ListClustersResponse> ListClusters(const Backend& backend,
                                                       const api::ListClustersRequest& request) {
  const absl::StatusOr<Report> report = LeaderReport(backend, "", ClusterOf(request));
  if (!report.ok()) return report.status();

  api::ListClustersResponse response;
  std::map<std::string, api::Cluster*> by_name;
  for (const ClusterReport& cluster : report->clusters) {
    if (request.has_cluster() && request.cluster() != cluster.name) continue;
    api::Cluster* out = by_name[cluster.name] = response.add_clusters();
    out->set_name(Printable(cluster.name));
    out->set_server(Printable(cluster.server));
    out->set_source(Printable(cluster.source));
    for (const auto& [key, value] : cluster.labels) (*out->mutable_labels())[key] = value;
    out->set_state(ClusterState(cluster));
    out->set_error(Printable(ClusterError(cluster)));
    for (const std::string& note : cluster.notes) out->add_notes(Printable(note));
    if (cluster.credential_expiry) {
      *out->mutable_credential_expire_time() = DescribeTime(*cluster.credential_expiry);
    }
  }
  for (const RingReport& ring : report->rings) {
    for (const RingClusterReport& work : ring.clusters) {
      const auto cluster = by_name.find(work.cluster);
      if (cluster == by_name.end()) continue;
      cluster->second->add_rings(ring.name);
      for (const WatchReport& watch : work.watches) {
        *cluster->second->add_watches() = DescribeWatch(ring, work.cluster, watch);
      }
    }
  }
  return response;
}

}  // namespace sharder
