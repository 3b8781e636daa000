// One object in motion: what is known of it, and the state that it is in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "sharder/assign/queue/lane.h"
#include "sharder/base/handle.h"
#include "sharder/base/instant.h"
#include "sharder/protocol/site.h"

namespace sharder {

//   kQueued --> kDeciding <--> kInFlight
//      ^         |     |
//      +---------+     v
//      +---------- any wait
enum class ItemState {
  kQueued,    // In its lane.
  kDeciding,  // Having its turn, which ends before the loop goes on.
  kInFlight,  // A request for it is on its way.

  // Short waits. The item still counts towards its lane's load, and so holds up that lane's lists.
  kAwaitingOwnerRead,  // In a WaitList, until its owner has been read.
  kAwaitingChildren,   // On a timer, or until its children have moved.
  kAwaitingRoom,       // In a WaitList, until fewer families are on the move.

  // Waits that may be long. The item is shelved, and holds up nothing.
  kAwaitingFence,   // In a WaitList, until its shard is fenced.
  kAwaitingOwner,   // In a WaitList, until its owner has been dealt with.
  kAwaitingFamily,  // In a WaitList, until all that it controls is ready for its write.
  kAwaitingBudget,  // In a WaitList, until another drain has ended.
  kAwaitingIdle,    // On a timer, or until it changes: a review has found it being reconciled.
  kYielding,        // On a timer, because another writer keeps undoing our writes.
  kLeftAlone,   // On a timer: it has no live shard, and cannot move by itself. Kept to be reported.
  kBackingOff,  // On a timer, after a failure.
};

inline constexpr size_t kItemStateCount = static_cast<size_t>(ItemState::kBackingOff) + 1;
constexpr bool IsWaiting(ItemState state) { return state > ItemState::kInFlight; }
constexpr bool IsShelved(ItemState state) { return state >= ItemState::kAwaitingFence; }

class Item;
// Items that wait for the same thing, oldest first. Only the WorkQueue changes it, and it must be
// empty before it is destroyed, unless the queue goes with it.
using WaitList = std::list<Item*>;

// Only the WorkQueue changes what is private here.
class Item {
 public:
  Item(ObjectId id, Lane lane, Instant now) : id_(std::move(id)), first_seen_(now), lane_(lane) {}

  const ObjectId& id() const { return id_; }
  Instant first_seen() const { return first_seen_; }
  ItemState state() const { return state_; }
  Lane lane() const { return lane_; }
  // Its latest long wait if that was on a timer, and else kQueued.
  ItemState polls_for() const { return polls_for_; }

  const ObjectMeta& object() const { return object_; }
  // When object() was learnt, in the order of WorkQueue::Tick.
  uint64_t learnt() const { return learnt_; }
  // A conflict or a list has shown another version. Only a read that is sent later settles which
  // is current, and until then the item stays: no list will show the object twice.
  bool stale() const { return version_ == Version::kDisputed; }
  // It left the watch during a request: it has a live shard, or is gone.
  bool left_watch() const { return std::holds_alternative<Removal>(news_); }

  int conflicts = 0;     // Since the last failure or write.
  int failures = 0;      // Since the last write.
  absl::Status failure;  // The last of those.
  Instant failed_at = Instant::Past();
  Reason left_because = Reason::kInPlace;  // In kLeftAlone.
  // As far as we can tell. It may be before first_seen(), if the object was behind a backlog.
  Instant without_shard_since;

 private:
  friend class WorkQueue;

  enum class Version { kLatestKnown, kDisputed };
  struct Removal {};

  const ObjectId id_;
  const Instant first_seen_;

  ItemState state_ = ItemState::kDeciding;
  ItemState polls_for_ = ItemState::kQueued;
  Lane lane_;
  WaitList* list_ = nullptr;  // Its lane's, while it is queued.
  WaitList::iterator position_;
  Handle pending_;  // Its request or its timer.

  ObjectMeta object_;
  uint64_t learnt_ = 0;
  Version version_ = Version::kLatestKnown;
  // From the watch, during a request. Few items ever have any.
  std::variant<std::monostate, std::unique_ptr<ObjectMeta>, Removal> news_;
};

}  // namespace sharder
