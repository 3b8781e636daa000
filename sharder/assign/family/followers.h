// The children that will have to move when their owner does, remembered until then.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sharder/assign/queue/listed_object.h"
#include "sharder/assign/queue/site_context.h"
#include "sharder/assign/queue/work_queue.h"

namespace sharder {

class Followers {
 public:
  using Children = std::map<ObjectId, ListedObject>;

  Followers(const SiteContext& context, WorkQueue& queue) : context_(context), queue_(queue) {}

  // False if there is no room. Such a child then moves after its owner, in a later sweep.
  bool Add(const ObjectId& owner, size_t resource, const ObjectMeta& child);
  bool MayHave(const ObjectId& owner) const;
  // In the infinite past if the owner has none.
  Instant LastAdded(const ObjectId& owner) const;
  Children Take(const ObjectId& owner);

  // The owner with this uid may have children that no list has shown: on `shard`, or anywhere if
  // that is empty. False if there is no room.
  bool ExpectMore(const ObjectId& owner, const std::string& uid, const std::string& shard);
  // Returns that shard, once.
  std::optional<std::string> TakeExpected(const ObjectId& owner, const std::string& uid);

  // A list of owners confirms each that is yet to be handed over. The children of the others have
  // nothing to wait for, unless there has been news of them since the list `began`, which is in
  // the order of WorkQueue::Tick.
  void Confirm(const ObjectId& owner);
  bool IsUnconfirmed(const ObjectId& owner, uint64_t began) const;
  std::vector<ObjectId> Unconfirmed(size_t resource, uint64_t began) const;
  bool Has(const ObjectId& owner) const { return families_.contains(owner); }
  // The uid by which the children that were added last name their owner.
  std::string OwnerUid(const ObjectId& owner) const { return families_.at(owner).owner_uid; }

 private:
  struct Family {
    Children children;
    std::string owner_uid;
    std::optional<std::string> more_on;
    Instant last_added = Instant::Past();
    uint64_t confirmed = 0;
  };

  const SiteContext& context_;
  WorkQueue& queue_;
  std::map<ObjectId, Family> families_;
  size_t size_ = 0;  // Of all children.
};

}  // namespace sharder
