// What the daemon is doing, as plain values for status, metrics and the admin API.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sharder/api/object.h"
#include "sharder/protocol/decision.h"
#include "sharder/protocol/ring_view.h"

namespace sharder {

enum class ProblemKind {
  // These make a ring not Ready.
  kInvalidRing,
  kResourceNotServed,
  kMissingPermission,
  kClusterUnreachable,
  kNoClusterSelected,
  kNotReady,  // Only sharderctl has this kind, kNoLeader and kReported.
  // These do not.
  kNoShardAvailable,
  kNoLeader,
  kReported,
  kInvalidLease,
  kLeaseMissing,
  kLeftoverWebhook,
  kPolicyUnavailable,
  kDrainStuck,
  kLabelOverwritten,
  kPatchRejected,
  kStaleWatch,
  kInvalidCluster,
  kCannotFence,
  kMoveInDoubt,
  kThrottled,
  kSlowWrites,
  kBacklog,
  kOwnerUnassigned,
  kStillReconciling,
  kLeftOnDeadShard,
  kChildNotMoved,
  // These are hints, which are kept apart from the problems.
  kUnknownRing,
  kNothingSelected,
  kNoControllerReference,
  kUnknownPin,
  kWeightIgnored,
  kNoResources,
};

// Also the reason of its Event: "InvalidRing", "DrainStuck".
absl::string_view ProblemName(ProblemKind kind);
std::optional<ProblemKind> ProblemNamed(absl::string_view name);
inline bool BlocksReadiness(ProblemKind kind) { return kind < ProblemKind::kNoShardAvailable; }
// What a failed list or watch means: kMissingPermission or kClusterUnreachable.
ProblemKind KindOfFailure(const absl::Status& status);

struct Problem {
  ProblemKind kind = ProblemKind::kInvalidRing;
  std::string message;                 // Whole in itself: the cause, where, and the fix.
  std::optional<std::string> cluster;  // If it is about one; "" is the control cluster.
  std::string resource;                // If it is about one: "deployments.apps".
  std::string object;                  // If it is about one: "shop/cart".
  absl::Duration age;                  // For how long this leader has known of it.
  int64_t stalled = 0;  // How many objects it has kept from a live shard for long, at least.

  friend bool operator==(const Problem&, const Problem&) = default;
};

// Whether objects are, or may well be, waiting for a live shard because of it.
bool KeepsFromShards(const Problem& problem);

void Append(std::vector<Problem> more, std::vector<Problem>& problems);
// The clusters in which a ring does not work, each with the message of its first such problem.
std::map<std::string, std::string> FailingClusters(const std::vector<Problem>& problems);

struct QueueDepths {
  int64_t fresh = 0;
  int64_t failover = 0;
  int64_t drain = 0;
  int64_t waiting = 0;  // Such as for an owner, a fence, the move budget or a retry.
};

struct WatchReport {
  RingResourceSpec spec;
  std::string ns;  // See SiteResource.
  std::optional<ApiResource> served;
  bool watching = false;  // False with no shard available, and after a failure.
  absl::Duration age;     // Since the server was last heard on it, or it was first wanted.
  std::vector<std::string> missing_verbs;
};

// How many objects have each shard's label.
using ShardCounts = std::map<std::string, int64_t, std::less<>>;

// One ring's work in one cluster.
struct RingClusterReport {
  std::string cluster;  // "" is the control cluster.
  std::vector<WatchReport> watches;
  QueueDepths queues;
  // Of the objects in the queues, which are bounded.
  int64_t without_live_shard = 0;
  int64_t drains_in_progress = 0;
  int64_t drains_stuck = 0;
  // The last sweep was made with the current placement and found nothing, and no work is left.
  bool settled = false;
};

struct RingReport {
  std::string name;
  std::string uid;
  int64_t generation = 0;
  int64_t observed_generation = 0;
  std::shared_ptr<const RingView> view;  // Null if the ring is invalid or its Leases are unread.
  bool ready = false;
  bool settled = false;  // Ready, with a shard available, and settled in every cluster.
  bool policy_active = false;
  std::vector<RingClusterReport> clusters;
  // Of those about single objects, only the first few of each kind in each cluster.
  std::vector<Problem> problems;
  std::vector<Problem> hints;
  // By resource and then shard, in all clusters. A resource is missing until it has been counted.
  std::map<GroupResource, ShardCounts> objects;
};

// The sums of the counts of all of the ring's clusters, or of `only`.
RingClusterReport TotalWork(const RingReport& ring, const std::optional<std::string>& only = {});

struct ClusterReport {
  std::string name;  // "" is the control cluster.
  std::string server;
  std::string source;
  Labels labels;
  std::optional<absl::Time> credential_expiry;
  // May quote what the plugin printed, so it goes to the admin API and nowhere else.
  std::string plugin_failure;
  std::vector<std::string> notes;  // Its source's settings that are not heeded.
  std::optional<bool> reachable;   // Unknown until a ring has used the cluster.
  std::string error;               // Why it is not.
};

// A standby reports only the first four fields.
struct Report {
  std::string identity;
  std::string leader;
  bool leading = false;
  bool ready = false;
  bool synced = false;  // The rings have been listed.
  std::vector<RingReport> rings;
  std::vector<ClusterReport> clusters;
  // These two are those of no single ring.
  std::vector<Problem> problems;
  std::vector<Problem> hints;
};

// A write to an object that succeeded.
struct WriteEvent {
  absl::Time time;
  std::string ring;
  std::string cluster;
  GroupResource resource;
  std::string ns;
  std::string name;
  Decision decision;
};

}  // namespace sharder
