// Reads the owners of children: freshly, and once for all the children that wait for the same one.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <optional>

#include "sharder/control/site.h"
#include "sharder/control/work_queue.h"

namespace sharder {

class Owners {
 public:
  struct Read {
    std::optional<ObjectMeta> owner;  // Empty if there is no such object.
    uint64_t asked = 0;               // In WorkQueue::Tick's order.
    Instant expires;
  };

  // `on_failure` must take the child, whose owner could not be read, out of its line.
  Owners(Site& site, WorkQueue& queue, std::function<void(Item&, const absl::Status&)> on_failure)
      : site_(site), queue_(queue), on_failure_(std::move(on_failure)) {}

  // A recent read that was asked for after `child` was seen, or null. An earlier one could send the
  // child back to a shard that both have left.
  const Read* Find(const ObjectId& owner, const Item& child) const;

  // Requeues `child` once its owner has been read.
  void Fetch(const ObjectId& owner, Item& child);
  // Requeues `child` once the owner, which must have an item in the queue, has been dealt with.
  void Await(const ObjectId& owner, Item& child) { queue_.Shelve(child, &awaiting_[owner]); }

  // The owner may have changed.
  void Invalidate(const ObjectId& owner);
  // The reply to our own write is as good as a read.
  void Wrote(const ObjectId& owner, const ObjectMeta& object, uint64_t asked);
  // The owner's item has left the queue. Returns the children that awaited it, each in no line.
  std::vector<Item*> Done(const ObjectId& owner);

  // Frees what is kept for children, of which none may be left in the queue.
  void Clear();

 private:
  struct Lookup {
    Line children;
    Handle request;
    bool overtaken = false;  // The owner has changed since it was asked for.
  };

  void Remember(const ObjectId& owner, std::optional<ObjectMeta> object, uint64_t asked);

  Site& site_;
  WorkQueue& queue_;
  std::function<void(Item&, const absl::Status&)> on_failure_;
  std::map<ObjectId, Lookup> lookups_;
  std::map<ObjectId, Line> awaiting_;
  std::map<ObjectId, Read> reads_;
  Instant next_purge_ = Instant::Past();
};

}  // namespace sharder
