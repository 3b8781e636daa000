// Decides how an owner and its children move together. Nothing else does.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "sharder/assign/family/key_shortcut.h"
#include "sharder/assign/family/owner_notes.h"
#include "sharder/assign/family/owner_reads.h"
#include "sharder/assign/family/step.h"
#include "sharder/assign/queue/drains.h"
#include "sharder/assign/queue/site_context.h"
#include "sharder/assign/queue/work_queue.h"
#include "sharder/membership/membership.h"

namespace sharder {

// A site has one of two kinds: LooseFamilies by default, or WholeFamilies if its ring asks for it.
class Families {
 public:
  // Of a main object, as the watch of pins last showed it.
  struct Pin {
    std::string to;
    std::string shard;
    std::string uid;
  };
  // All of these must outlive the Families.
  struct Parts {
    const SiteContext& context;
    WorkQueue& queue;
    Membership& membership;
    Drains& drains;
  };

  static std::unique_ptr<Families> For(Parts parts, OwnerReads::OnFailure on_read_failure);
  virtual ~Families() = default;

  virtual Step TakeTurn(Item& item) = 0;
  // The item has been written as `decision` says, and the reply is what it now knows.
  virtual Step AfterWrite(Item& item, const Decision& decision) = 0;
  // The ring, a fence or the move budget has changed.
  virtual void Reconsider() {}
  // A clause about an item in kAwaitingFamily.
  virtual std::string WhyWaiting(const Item& /*item*/) const { return ""; }
  // Whether children may have to go ahead of an owner that is about to be drained.
  virtual bool MayHaveFollowers(const ObjectId& /*owner*/) const { return true; }
  // Whether a family is in mid-move, which its items alone may not show.
  virtual bool moving() const { return false; }

  // What becomes of objects in the queue.
  virtual void OnChanged(const ObjectId& id) { reads_.Invalidate(id); }
  virtual void OnLeftWatch(const ObjectId& id) { reads_.InvalidateUnlessLive(id); }
  // The owner may have gone straight to its next shard, past the watch.
  virtual void OnHandedOver(const ObjectId& /*id*/) {}
  virtual void OnRead(const ObjectId& /*id*/, const ObjectMeta& /*object*/, Instant /*sent*/) {}
  // `object` is the reply to a request that was sent at the Tick `asked`.
  virtual void OnWritten(const Item& item, const Decision& decision, const ObjectMeta& object,
                         uint64_t asked) = 0;
  // The item cannot move now.
  virtual void OnHeldUp(const Item& item) = 0;
  virtual void OnLeaving(const Item& item) = 0;
  void OnQueueEmpty() { reads_.Clear(); }
  // Gives a turn to the first child that waits for `owner`; null if there is none.
  Item* PopWaitingChild(const ObjectId& owner);

  // What a sweep finds: objects that follow an owner, and the others, in lists that `began` at a
  // Tick.
  uint64_t Tick() { return queue_.Tick(); }
  virtual void OnChildSwept(size_t resource, ObjectMeta child) = 0;
  // Whether the list of owners must also show those that the ring does not select.
  virtual bool WantsAllOwners(size_t /*resource*/) const { return false; }
  virtual void OnOwnerSwept(const ObjectId& id, const ObjectMeta& owner, const Decision& decision,
                            uint64_t began) = 0;
  virtual void OnResourceSwept(size_t resource, uint64_t began) = 0;
  virtual void OnSweepEnd() {}
  // Objects may have other homes than the sweeps so far have gone by.
  virtual void OnPlacementChanged() {}
  virtual void ForgetOwners(size_t /*resource*/) {}

  // An owner may move though no sweep has listed its children, which are on `shard`, or anywhere
  // if that is empty.
  virtual void ExpectMove(const ObjectId& /*id*/, const std::string& /*uid*/,
                          const std::string& /*shard*/) {}
  // The outcome of SiteListener::OnChildrenWanted. It ends once for each controlled resource.
  virtual void OnChildFound(const ObjectId& /*owner*/, size_t /*resource*/,
                            const ObjectMeta& /*child*/) {}
  virtual void OnSearchEnd(const ObjectId& /*owner*/) {}

  // The pins say where the children of main objects will end up.
  std::map<ObjectId, Pin>& pins() { return pins_; }
  const std::map<ObjectId, Pin>& pins() const { return pins_; }
  // The owner may not be where its key falls, which its newest children have gone by.
  void RecheckChildren(const std::string& owner_uid);

  void SetOwnersAtHome(bool at_home) { shortcut_.SetOwnersAtHome(at_home); }
  // Whether every owner is known to be where its key falls.
  bool ChildrenFollowKeys() const {
    return shortcut_.open() && pins_.empty() && drains_.size() == 0;
  }

 protected:
  Families(Parts parts, OwnerReads::OnFailure on_read_failure);

  // `owner` is in the queue, and the child is requeued when it leaves.
  void AwaitOwner(Item& child, const ObjectId& owner);
  bool HasWaitingChildren(const ObjectId& owner) const { return waiting_.contains(owner); }
  void ReleaseWaitingChildren(const ObjectId& owner);
  // Whether a note says, with no need for a read, that the ring does not select the child's owner.
  bool IsLeftOut(const Item& child, const ObjectId& owner) const;
  // Empty unless the child is new, and its owner is sure to be where its key falls.
  std::optional<Decision> DecideByKey(const Item& child, const ObjectId& owner);
  bool RequestFence(const std::string& shard);

  const SiteContext& context_;
  WorkQueue& queue_;
  Membership& membership_;
  Drains& drains_;
  OwnerReads reads_;
  OwnerNotes notes_;
  std::map<ObjectId, Pin> pins_;

 private:
  KeyShortcut shortcut_;
  std::map<ObjectId, WaitList> waiting_;  // From an owner, to its children in kAwaitingOwner.
};

}  // namespace sharder
