#include "sharder/protocol/decision.h"

namespace sharder {
namespace {

struct ReasonText {
  absl::string_view name;
  absl::string_view description;
};

ReasonText TextOf(Reason reason) {
  switch (reason) {
    case Reason::kInPlace:
      return {"InPlace", "it is on the shard that its key falls to"};
    case Reason::kPinned:
      return {"Pinned", "it is pinned to a shard"};
    case Reason::kNotSelected:
      return {"NotSelected", "the ring does not select it"};
    case Reason::kNoController:
      return {"NoController", "it has no owner reference with controller: true"};
    case Reason::kNoShard:
      return {"NoShard", "no shard is available"};
    case Reason::kUnassigned:
      return {"Unassigned", "it has no shard yet"};
    case Reason::kShardDead:
      return {"ShardDead", "its shard is dead"};
    case Reason::kShardUnknown:
      return {"ShardUnknown", "its label names no shard of the ring"};
    case Reason::kRebalance:
      return {"Rebalance", "its key now falls to another shard"};
    case Reason::kCordoned:
      return {"Cordoned", "its shard is cordoned"};
    case Reason::kAllCordoned:
      return {"AllCordoned", "every available shard is cordoned"};
    case Reason::kDraining:
      return {"Draining", "its shard has not yet acknowledged the drain"};
    case Reason::kDrainNotNeeded:
      return {"DrainNotNeeded", "its drain is no longer needed"};
    case Reason::kPaused:
      return {"Paused", "rebalancing is paused"};
    case Reason::kSticky:
      return {"Sticky", "a Flux object stays on a live shard unless spec.flux.rebalance is set"};
    case Reason::kShardAway:
      return {"ShardAway", "its shard is down, and within the failover grace period"};
    case Reason::kTargetAway:
      return {"TargetAway",
              "the shard that should have it is down, and within the failover grace period"};
    case Reason::kFollowsOwner:
      return {"FollowsOwner", "it goes where its owner is"};
    case Reason::kOwnerUnassigned:
      return {"OwnerUnassigned", "its owner is not on a live shard yet"};
    case Reason::kForeignLabel:
      return {"ForeignLabel", "its label was set by someone else"};
    case Reason::kReconciling:
      return {"Reconciling", "Flux is reconciling it"};
    case Reason::kTerminating:
      return {"Terminating", "it is being deleted"};
    case Reason::kExempt:
      return {"Exempt", "Flux's own sync belongs with the main instance"};
  }
  return {};
}

}  // namespace

absl::string_view ActionName(Action action) {
  switch (action) {
    case Action::kLeave:
      return "Leave";
    case Action::kWait:
      return "Wait";
    case Action::kAssign:
      return "Assign";
    case Action::kDrain:
      return "Drain";
    case Action::kWithdraw:
      return "Withdraw";
    case Action::kMove:
      return "Move";
  }
  return "";
}

absl::string_view ReasonName(Reason reason) { return TextOf(reason).name; }
absl::string_view Describe(Reason reason) { return TextOf(reason).description; }

}  // namespace sharder
