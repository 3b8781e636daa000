// Takes the objects that the watch and the sweep find, decides about each, and writes its labels.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "sharder/base/alarm.h"
#include "sharder/control/drains.h"
#include "sharder/control/followers.h"
#include "sharder/control/overwrites.h"
#include "sharder/control/owners.h"
#include "sharder/control/site.h"
#include "sharder/control/throttle.h"
#include "sharder/control/work_queue.h"
#include "sharder/membership/membership.h"

namespace sharder {

// An object is decided on when its turn comes, with the ring as it is then. What we know of the
// object may be old; that costs a conflict and a read, and never a wrong write.
class Assigner : private Throttle::Source {
 public:
  // None of these may call back into the Assigner.
  struct Callbacks {
    std::function<void()> on_room;           // HasRoom may have become true.
    std::function<void()> on_misplaced;      // A sweep has work to do, or to check on.
    std::function<void()> on_handed_over;    // A rebalance has made progress.
    std::function<void()> on_dropped;        // An object was given up for lack of room.
    std::function<void(size_t)> on_refused;  // A request for this resource was forbidden.
    // Children in this namespace, or in any if it is empty, are to be listed again.
    std::function<void(const std::string&)> on_owner_selected;
    std::function<void()> on_problem;
    std::function<void(const WriteEvent&)> on_write;
  };

  Assigner(Site& site, Membership& membership, Drains& drains, Followers& followers,
           Callbacks callbacks);
  ~Assigner() override;

  // From the watch. False if the object was not taken, because too many are waiting.
  bool OnUpdated(size_t resource, ObjectMeta object);
  void OnRemoved(const ObjectId& id);
  // From a list, which should pause while its lane has no room.
  Item& Offer(size_t resource, ObjectMeta object, Lane lane);
  bool HasRoom(Lane lane) const;

  // The ring, a clearance or the move budget has changed.
  void Reconsider();
  // Ends the backoff of the resource's objects, because the cause may be gone.
  void RetryNow(size_t resource);
  // Drops the resource's objects. They will be listed again.
  void Forget(size_t resource);

  bool Has(const ObjectId& id) const { return queue_.items().contains(id); }
  bool rebalancing() const { return queue_.load(Lane::kDrain) + queue_.load(Lane::kHandover) > 0; }
  // Nothing is left but new objects on their way.
  bool idle() const { return queue_.items().size() == queue_.load(Lane::kNew); }
  void AddTo(RingClusterReport& report) const;
  std::vector<Problem> Problems() const;

 private:
  // Deciding: assigner.cc.
  bool WorkOnOne(Lane lane) override;
  void WorkOnMain(Item& item);
  void WorkOnChild(Item& item);
  bool SendChildrenAhead(Item& owner);
  void Arrive(Item& child);
  void Act(Item& item, const Decision& decision, bool reviewed = false);
  bool AwaitClearance(Item& item, const std::string& shard);
  bool AwaitBudget(Item& item, const std::string& shard);
  void Learn(Item& item, ObjectMeta object);
  void Finish(Item& item);
  void Drop(Item& item);
  std::vector<Item*> Erase(Item& item);

  // Requests and their outcomes: assigner_requests.cc.
  void Send(Item& item, ApiRequest request, ApiCallback on_success);
  void Reread(Item& item);
  void Review(Item& item);
  void Write(Item& item, const Decision& decision);
  void OnWritten(Item& item, const Decision& decision, ObjectMeta object, uint64_t asked);
  void OnConflict(Item& item, const absl::Status& status);
  void OnFailure(Item& item, const absl::Status& status);
  bool TakeNewer(Item& item);
  void Postpone(Item& item, absl::Duration delay, Lane lane);

  Site& site_;
  Membership& membership_;
  Drains& drains_;
  Followers& followers_;
  Callbacks callbacks_;

  WorkQueue queue_;
  Owners owners_;
  Overwrites overwrites_;
  std::map<std::string, Line> awaiting_clearance_;  // By shard.
  std::map<std::string, Line> awaiting_budget_;     // By shard.
  std::map<ObjectId, std::string> rejections_;      // The first few, with the server's reason.
  Alarm reconsider_;
};

}  // namespace sharder
