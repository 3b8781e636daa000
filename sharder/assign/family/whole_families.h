// Families of any depth that move as one: for `partitionBy: RootOwner`, and for `childrenLeadTime`.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "sharder/assign/family/families.h"
#include "sharder/assign/family/family_moves.h"
#include "sharder/assign/family/split_families.h"
#include "sharder/protocol/family.h"

namespace sharder {

// In its turn, an object's controllers are read up to the root. If one of them is moving, the
// object is left to that move. If not, and it has to move itself, it becomes the head of one.
class WholeFamilies : public Families {
 public:
  WholeFamilies(Parts parts, OwnerReads::OnFailure on_read_failure);

  Step TakeTurn(Item& item) override;
  Step AfterWrite(Item& item, const Decision& decision) override;
  void Reconsider() override { moves_.Reconsider(); }
  std::string WhyWaiting(const Item& item) const override { return moves_.WhyWaiting(item); }
  bool moving() const override { return !moves_.empty(); }

  void OnChanged(const ObjectId& id) override {
    Families::OnChanged(id);
    moves_.OnChanged(id);
  }
  void OnLeftWatch(const ObjectId& id) override {
    Families::OnLeftWatch(id);
    moves_.OnLeftWatch(id);
  }
  void OnRead(const ObjectId& id, const ObjectMeta& /*object*/, Instant sent) override {
    moves_.OnRead(id, sent);
  }
  void OnWritten(const Item& item, const Decision& decision, const ObjectMeta& object,
                 uint64_t asked) override;
  void OnHeldUp(const Item& item) override { moves_.OnHeldUp(item); }
  void OnLeaving(const Item& item) override;

  void OnChildSwept(size_t resource, ObjectMeta child) override;
  void OnOwnerSwept(const ObjectId& id, const ObjectMeta& owner, const Decision& decision,
                    uint64_t began) override;
  void OnResourceSwept(size_t resource, uint64_t /*began*/) override { split_.OnListed(resource); }
  void OnSweepEnd() override;
  void OnPlacementChanged() override { split_.ForgetCleared(); }

 private:
  // The reads for one item so far. They hold for what the item had `learnt`.
  struct Ascent {
    Lineage lineage;
    uint64_t learnt;
  };

  Step TakeOwnTurn(Item& item, const Decision& decision, const std::string& stranger);
  Step LeaveToHead(Item& item, const Lineage& lineage, const std::vector<Decision>& decisions);
  bool NeedsMove(const Item& item, const Decision& decision) const;
  void NoteMember(size_t resource, const ObjectMeta& member);
  void NoteSelected(const ObjectMeta& owner);

  FamilyMoves moves_;
  SplitFamilies split_;
  bool undeclared_members_ = false;  // Since the last sweep ended.
  // Each key of these two has an item in the queue.
  std::map<ObjectId, Ascent> ascents_;
  std::map<ObjectId, std::string> heads_brought_;  // A uid.
};

}  // namespace sharder
