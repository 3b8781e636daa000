#include "sharder/status/report.h"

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
  }
  return "";
}

ProblemKind KindOfFailure(const absl::Status& status) {
  return absl::IsPermissionDenied(status) ? ProblemKind::kMissingPermission
                                          : ProblemKind::kClusterUnreachable;
}

}  // namespace sharder
