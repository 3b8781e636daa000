// Decides how an owner and its children move together. Nothing else does.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "sharder/assign/queue/work_queue.h"
#include "sharder/assign/write/followers.h"
#include "sharder/assign/write/owner_notes.h"
#include "sharder/assign/write/owner_reads.h"
#include "sharder/assign/write/site_context.h"

namespace sharder {

// A child gets its owner's current label, and waits while the owner has none. The exception is a
// handover. Between its acknowledgement and its new label nobody reconciles an owner, so that is
// when its children go ahead, and the new shard finds them there.
class Families {
 public:
  enum class OwnerStep {
    kProceed,    // It has no children to wait for.
    kReadFirst,  // It must be read before its children can rely on it.
    kWaiting,    // Its turn is over. It is requeued when they have moved, or after a short time.
  };

  // Of a main object, as the watch of pins last showed it.
  struct Pin {
    std::string to;
    std::string shard;
    std::string uid;
  };

  Families(const SiteContext& context, WorkQueue& queue)
      : context_(context), queue_(queue), reads_(context, queue), followers_(context, queue) {}

  // The turn of an owner that is about to be assigned.
  OwnerStep SendChildrenAhead(Item& owner);

  // The turn of a child, in three steps. A fence comes before the read of its owner, so that the
  // owner's label is still fresh when the move is sent.
  std::optional<std::string> ShardToFenceFirst(const Item& child) const;
  // False if no read is needed. Otherwise its turn is over, and it is requeued after the read.
  bool ReadOwnerFirst(Item& child, OwnerReads::OnFailure on_failure);
  // Empty if its turn is over, because it waits for its owner.
  std::optional<Decision> DecideChild(Item& child);

  // What becomes of objects in the queue.
  void OnChanged(const ObjectId& id) { reads_.Invalidate(id); }
  void OnLeftWatch(const ObjectId& id) { reads_.InvalidateUnlessLive(id); }
  void OnRead(const ObjectId& id, const ObjectMeta& object, Instant sent);
  void OnOwnerWritten(const ObjectId& id, const ObjectMeta& owner, uint64_t asked);
  void OnChildWritten(const ObjectId& id, const ObjectMeta& child, const std::string& shard);
  // The item cannot move now, so no owner should wait for it.
  void OnHeldUp(const Item& item);
  void OnLeaving(const Item& item);
  void OnQueueEmpty() { reads_.Clear(); }
  // Gives a turn to the first child that waits for `owner`; null if there is none.
  Item* PopWaitingChild(const ObjectId& owner);

  // What a sweep finds: children first, and then their owners, in a list that `began` at a Tick.
  void OnChildSwept(size_t resource, ObjectMeta child);
  uint64_t Tick() { return queue_.Tick(); }
  // Whether that list must also show the owners that the ring does not select.
  bool WantsAllOwners(size_t resource) const;
  void OnOwnerSwept(const ObjectId& id, const ObjectMeta& owner, const Decision& decision,
                    uint64_t began);
  void OnOwnersSwept(size_t resource, uint64_t began);
  void ForgetOwners(size_t resource);

  // An owner may move though no sweep has listed its children, which are on `shard`, or anywhere
  // if that is empty. They are searched for once it has let go, and can create no more.
  void ExpectMove(const ObjectId& id, const std::string& uid, const std::string& shard);
  void OnChildFound(const ObjectId& owner, size_t resource, ObjectMeta child);
  // Once for each controlled resource.
  void OnSearchEnd(const ObjectId& owner);

  // The pins say where the children of main objects will end up.
  std::map<ObjectId, Pin>& pins() { return pins_; }

 private:
  // Of an object in the queue that has had no shard.
  struct Unassigned {
    Instant read_at = Instant::Past();  // When the latest read that said so was sent.
    size_t children_ahead = 0;          // Counts only while it is in kAwaitingChildren.
    size_t searches = 0;                // The same.
    std::string children_sent_to;
  };

  const Item* UnassignedOwner(const ObjectId& id) const;
  std::optional<Decision> GoAheadOrWait(Item& child, const Item& owner);
  std::optional<Decision> FollowOwner(Item& child, const ObjectId& owner_id);
  void AwaitOwner(Item& child, const ObjectId& owner);
  void ReleaseFollowers(const ObjectId& owner, const std::string& shard, Lane lane);
  void NoteSelected(const ObjectId& id, const ObjectMeta& owner);
  bool IsLeftOut(const Item& child, const ObjectId& owner) const;
  void NoteWritten(const ObjectId& id);
  std::string HomeOfChild(size_t resource, const ObjectMeta& child) const;
  size_t CountControlled() const;

  const SiteContext& context_;
  WorkQueue& queue_;
  OwnerReads reads_;
  Followers followers_;
  OwnerNotes notes_;
  std::map<ObjectId, Pin> pins_;

  // Each key of these four has an item in the queue.
  std::map<ObjectId, Unassigned> unassigned_;
  std::map<ObjectId, ObjectId> ahead_of_;  // From a child that was sent ahead, to its owner.
  // From a child that is sent to join its owner, to the pin that the owner was read with.
  std::map<ObjectId, std::string> owner_pins_;
  std::map<ObjectId, WaitList> waiting_;  // From an owner, to its children in kAwaitingOwner.
};

}  // namespace sharder
