// What to do about one object, and why.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace sharder {

enum class Action {
  kLeave,     // Nothing to do.
  kWait,      // Something else must happen first.
  kAssign,    // Give an object with no shard to `to`.
  kDrain,     // Ask `from` to let go.
  kWithdraw,  // Take that request back.
  kMove,      // Change the label from `from` to `to` in one write, or remove it if `to` is empty.
};

enum class Reason {
  kInPlace,
  kPinned,
  kNotSelected,
  kNoController,
  kNoShard,
  kUnassigned,
  kShardDead,
  kShardUnknown,
  kRebalance,
  kCordoned,
  kAllCordoned,
  kDraining,
  kDrainNotNeeded,
  kPaused,
  kSticky,
  kShardAway,
  kTargetAway,
  kFollowsOwner,
  kOwnerUnassigned,
  kForeignLabel,
  kReconciling,
  kTerminating,
  kExempt,
};

// Shards that acknowledge nothing have each write checked against the whole object first.
enum class ReviewState { kNotNeeded, kPending, kDone };

struct Decision {
  Action action = Action::kLeave;
  Reason reason = Reason::kInPlace;
  std::string from;  // The shard that has the object; empty for none.
  std::string to;    // The shard that should have it; empty for none.
  // `from` is not available, so the write may be sent only while that shard is fenced.
  bool needs_fence = false;
  ReviewState review = ReviewState::kNotNeeded;
  // The review found a process that serves `from`, even if the ring does not count it as a shard.
  bool holder_running = false;
  // A drain also writes the label that names `to` as the next shard.
  bool notes_next = false;
  // An object that controls this one is moving, and takes it along.
  bool with_owner = false;

  bool writes() const { return action != Action::kLeave && action != Action::kWait; }
  // For an object on a live shard: whether that shard has yet to let go of it.
  bool awaits_handover() const { return action == Action::kDrain || action == Action::kWait; }
  bool in_drain() const { return action == Action::kDrain || reason == Reason::kDraining; }
  // Whether its labels are to change now, or a drain has begun that.
  bool moves() const { return writes() || reason == Reason::kDraining; }
  // Where it is once that is over.
  const std::string& destination() const {
    return moves() && action != Action::kWithdraw ? to : from;
  }
  bool in_ring() const { return reason != Reason::kNotSelected && reason != Reason::kNoController; }
};

// Stable identifiers for programs, such as "Drain" and "ShardDead".
absl::string_view ActionName(Action action);
absl::string_view ReasonName(Reason reason);
// A clause for people, such as "its shard is dead".
absl::string_view Describe(Reason reason);

}  // namespace sharder
