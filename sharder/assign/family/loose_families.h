// Families of one owner and its children, whose order is best effort and costs no list.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "sharder/assign/family/families.h"
#include "sharder/assign/family/followers.h"

namespace sharder {

// A child gets its owner's current label, and waits while the owner has none. The exception is a
// handover. Between its acknowledgement and its new label nobody reconciles an owner, so that is
// when the children that a sweep has seen go ahead, and the new shard finds them there.
class LooseFamilies : public Families {
 public:
  LooseFamilies(Parts parts, OwnerReads::OnFailure on_read_failure)
      : Families(parts, std::move(on_read_failure)), followers_(parts.context, parts.queue) {}

  Step TakeTurn(Item& item) override;
  Step AfterWrite(Item& item, const Decision& decision) override;
  bool MayHaveFollowers(const ObjectId& owner) const override { return followers_.MayHave(owner); }

  void OnHandedOver(const ObjectId& id) override;
  void OnRead(const ObjectId& id, const ObjectMeta& object, Instant sent) override;
  void OnWritten(const Item& item, const Decision& decision, const ObjectMeta& object,
                 uint64_t asked) override;
  void OnHeldUp(const Item& item) override;
  void OnLeaving(const Item& item) override;

  void OnChildSwept(size_t resource, ObjectMeta child) override;
  bool WantsAllOwners(size_t resource) const override;
  void OnOwnerSwept(const ObjectId& id, const ObjectMeta& owner, const Decision& decision,
                    uint64_t began) override;
  void OnResourceSwept(size_t resource, uint64_t began) override;
  void ForgetOwners(size_t resource) override;

  // The children are searched for once their owner has let go, and can create no more.
  void ExpectMove(const ObjectId& id, const std::string& uid, const std::string& shard) override;
  void OnChildFound(const ObjectId& owner, size_t resource, const ObjectMeta& child) override;
  void OnSearchEnd(const ObjectId& owner) override;

 private:
  // Of an object in the queue that has had no shard.
  struct Unassigned {
    Instant read_at = Instant::Past();  // When the latest read that said so was sent.
    size_t children_ahead = 0;          // Counts only while it is in kAwaitingChildren.
    size_t searches = 0;                // The same.
    std::string children_sent_to;
  };

  Step SendChildrenAhead(Item& owner, Decision assignment);
  Step TakeChildsTurn(Item& child);
  const Item* UnassignedOwner(const ObjectId& id) const;
  Step GoAheadOrWait(Item& child, const Item& owner);
  Step FollowOwner(Item& child, const ObjectId& owner_id);
  void OnOwnerWritten(const ObjectId& id, const ObjectMeta& owner, uint64_t asked);
  void OnChildWritten(const Item& item, const std::string& shard);
  void ReleaseFollowers(const ObjectId& owner, const std::string& shard, Lane lane);
  void NoteSelected(const ObjectId& id, const ObjectMeta& owner);
  std::string HomeOfChild(size_t resource, const ObjectMeta& child) const;
  size_t CountControlled() const;

  Followers followers_;

  // Each key of these three has an item in the queue.
  std::map<ObjectId, Unassigned> unassigned_;
  struct Ahead {
    ObjectId owner;
    std::string from;  // If the child is elsewhere by its turn, another sharder has sent it there.
  };
  std::map<ObjectId, Ahead> ahead_of_;  // By each child that was sent ahead.
  // From a child that is sent to join its owner, to the pin that the owner was read with.
  std::map<ObjectId, std::string> owner_pins_;
};

}  // namespace sharder
