// Takes each object from the watch or a list, through its turn, to its write.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "sharder/assign/family/families.h"
#include "sharder/assign/queue/drains.h"
#include "sharder/assign/queue/site_context.h"
#include "sharder/assign/queue/work_queue.h"
#include "sharder/assign/write/fights.h"
#include "sharder/assign/write/foreign_labels.h"
#include "sharder/assign/write/retries.h"
#include "sharder/assign/write/shard_waits.h"
#include "sharder/assign/write/stalls.h"
#include "sharder/assign/write/writer.h"
#include "sharder/membership/membership.h"

namespace sharder {

// An object is decided on when its turn comes, with the ring as it is then. What we know of the
// object may be old; that costs a conflict and a read, and never a wrong write.
class Assigner {
 public:
  Assigner(const SiteContext& context, Membership& membership, DrainBudget& budget);

  // From the watch. False if the object was not taken, because too many are waiting.
  bool OnUpdated(size_t resource, ObjectMeta object);
  void OnRemoved(const ObjectId& id);
  // A drain that named the next shard is over.
  void OnHandedOver(const ObjectId& id);
  // From a list, which should pause while its lane has no room.
  void Offer(size_t resource, ObjectMeta object, Lane lane);
  bool HasRoom(size_t resource, Lane lane) const;

  // The ring, a fence, the move budget or what runs as a shard has changed.
  void Reconsider();
  // Ends the backoff of the resource's objects, because the cause may be gone.
  void RetryNow(size_t resource);
  // Drops the resource's objects. They will be listed again.
  void Forget(size_t resource);

  const WorkQueue& queue() const { return queue_; }
  const Drains& drains() const { return drains_; }
  // A sweep tells these two what it finds.
  Drains& drains() { return drains_; }
  Families& families() { return *families_; }
  const Families& families() const { return *families_; }
  std::vector<Problem> Problems() const;

 private:
  // An object's turn.
  void WorkOn(Item& item);
  void Take(Item& item, const Step& step);
  void Act(Item& item, const Decision& decision);
  void LeaveAlone(Item& item, const Decision& decision);
  void AwaitIdle(Item& item);
  void AwaitFence(Item& item, const std::string& shard);
  void AwaitBudget(Item& item, const std::string& shard);

  // Its requests, and their replies.
  void Reread(Item& item);
  void Review(Item& item);
  void Write(Item& item, const Decision& decision);
  void OnWritten(Item& item, const Decision& decision, ObjectReply reply);
  void CheckGone(Item& item, const absl::Status& status);
  void OnError(Item& item, const ObjectReply& reply);
  void OnFailure(Item& item, const absl::Status& status);

  // The other ways for a turn to end.
  void Postpone(Item& item, ItemState state, absl::Duration delay, Lane lane);
  void GiveUp(Item& item);
  void Finish(Item& item);
  void Erase(Item& item);

  const SiteContext& context_;
  Membership& membership_;
  Drains drains_;
  WorkQueue queue_;
  const std::unique_ptr<Families> families_;
  ShardWaits waits_;
  Writer writer_;
  Retries retries_;
  Fights fights_;
  Stalls stalls_;
  ForeignLabels foreign_labels_;
  uint32_t epoch_ = 0;                // Of `fights_`, at the last Reconsider.
  std::set<size_t> more_left_alone_;  // The resources with more such objects than are kept.
};

}  // namespace sharder
