#include "sharder/status/report.h"

#include <algorithm>
#include <iterator>

namespace sharder {

absl::string_view ProblemName(ProblemKind kind) {
  switch (kind) {
    case ProblemKind::kInvalidRing:
      return "InvalidRing";
    case ProblemKind::kResourceNotServed:
      return "ResourceNotServed";
    case ProblemKind::kMissingPermission:
      return "MissingPermission";
    case ProblemKind::kClusterUnreachable:
      return "ClusterUnreachable";
    case ProblemKind::kNoClusterSelected:
      return "NoClusterSelected";
    case ProblemKind::kNotReady:
      return "NotReady";
    case ProblemKind::kNoLeader:
      return "NoLeader";
    case ProblemKind::kReported:
      return "Reported";
    case ProblemKind::kNoShardAvailable:
      return "NoShardAvailable";
    case ProblemKind::kInvalidLease:
      return "InvalidLease";
    case ProblemKind::kLeaseMissing:
      return "LeaseMissing";
    case ProblemKind::kLeftoverWebhook:
      return "LeftoverWebhook";
    case ProblemKind::kPolicyUnavailable:
      return "PolicyUnavailable";
    case ProblemKind::kDrainStuck:
      return "DrainStuck";
    case ProblemKind::kLabelOverwritten:
      return "LabelOverwritten";
    case ProblemKind::kPatchRejected:
      return "PatchRejected";
    case ProblemKind::kStaleWatch:
      return "StaleWatch";
    case ProblemKind::kInvalidCluster:
      return "InvalidCluster";
    case ProblemKind::kCannotFence:
      return "CannotFence";
    case ProblemKind::kMoveInDoubt:
      return "MoveInDoubt";
    case ProblemKind::kThrottled:
      return "Throttled";
    case ProblemKind::kSlowWrites:
      return "SlowWrites";
    case ProblemKind::kBacklog:
      return "Backlog";
    case ProblemKind::kOwnerUnassigned:
      return "OwnerUnassigned";
    case ProblemKind::kStillReconciling:
      return "StillReconciling";
    case ProblemKind::kLeftOnDeadShard:
      return "LeftOnDeadShard";
    case ProblemKind::kChildNotMoved:
      return "ChildNotMoved";
    case ProblemKind::kUnknownRing:
      return "UnknownRing";
    case ProblemKind::kNothingSelected:
      return "NothingSelected";
    case ProblemKind::kNoControllerReference:
      return "NoControllerReference";
    case ProblemKind::kUnknownPin:
      return "UnknownPin";
    case ProblemKind::kWeightIgnored:
      return "WeightIgnored";
    case ProblemKind::kNoResources:
      return "NoResources";
  }
  return "";
}

std::optional<ProblemKind> ProblemNamed(absl::string_view name) {
  // The kinds are numbered from zero, and the number after the last has no name.
  for (int number = 0;; ++number) {
    const auto kind = static_cast<ProblemKind>(number);
    if (ProblemName(kind).empty()) return std::nullopt;
    if (ProblemName(kind) == name) return kind;
  }
}

ProblemKind KindOfFailure(const absl::Status& status) {
  return absl::IsPermissionDenied(status) ? ProblemKind::kMissingPermission
                                          : ProblemKind::kClusterUnreachable;
}

bool KeepsFromShards(const Problem& problem) {
  switch (problem.kind) {
    case ProblemKind::kMissingPermission:
    case ProblemKind::kClusterUnreachable:
    case ProblemKind::kNoShardAvailable:
    case ProblemKind::kStaleWatch:
    case ProblemKind::kCannotFence:
      return true;
    default:
      return problem.stalled > 0;
  }
}

void Append(std::vector<Problem> more, std::vector<Problem>& problems) {
  std::move(more.begin(), more.end(), std::back_inserter(problems));
}

std::map<std::string, std::string> FailingClusters(const std::vector<Problem>& problems) {
  std::map<std::string, std::string> failing;
  for (const Problem& problem : problems) {
    if (problem.cluster && BlocksReadiness(problem.kind)) {
      failing.try_emplace(*problem.cluster, problem.message);
    }
  }
  return failing;
}

RingClusterReport TotalWork(const RingReport& ring, const std::optional<std::string>& only) {
  RingClusterReport total;
  for (const RingClusterReport& cluster : ring.clusters) {
    if (only && *only != cluster.cluster) continue;
    total.queues.fresh += cluster.queues.fresh;
    total.queues.failover += cluster.queues.failover;
    total.queues.drain += cluster.queues.drain;
    total.queues.waiting += cluster.queues.waiting;
    total.without_live_shard += cluster.without_live_shard;
    total.drains_in_progress += cluster.drains_in_progress;
    total.drains_stuck += cluster.drains_stuck;
  }
  return total;
}

}  // namespace sharder
