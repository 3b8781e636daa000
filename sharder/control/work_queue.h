// The objects in motion in one site, and the line in which each of them stands.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <list>
#include <map>
#include <optional>
#include <string>

#include "sharder/control/lane.h"
#include "sharder/control/site.h"

namespace sharder {

struct Item;
using Line = std::list<Item*>;

struct Item {
  ObjectId id;
  ObjectMeta object;
  uint64_t seen = 0;  // When `object` was learnt, in WorkQueue::Tick's order.
  // A conflict or a list has shown another version. Only a read that is sent later settles which
  // is current, and until then the item stays: no list will show the object twice.
  bool stale = false;
  Instant first_seen;
  int conflicts = 0;  // Since the last failure.
  int failures = 0;
  Handle pending;  // Its request, or the timer that ends its wait.

  // While a request is in flight, what the watch says is kept for later.
  bool busy = false;
  std::optional<ObjectMeta> newer;
  bool removed = false;

  // In a handover, children go ahead of their owner to the shard that it is about to get.
  Instant unassigned_at = Instant::Past();  // When a read was sent that found it with no shard.
  size_t children_ahead = 0;
  std::optional<ObjectId> ahead_of;

  // The rest belongs to the queue.
  Lane lane = Lane::kNew;
  bool shelved = false;
  Line* line = nullptr;
  Line::iterator position;
};

// An item stands in at most one line: its lane's, or one of its owner's choosing, which must not be
// destroyed before it is empty. An item counts towards its lane's load, and so holds up the lists
// that feed the lane, unless it is shelved because its wait may be long.
class WorkQueue {
 public:
  static constexpr size_t kNoLimit = std::numeric_limits<size_t>::max();

  uint64_t Tick() { return ++clock_; }

  Item* Find(const ObjectId& id);
  // At the back of its lane. There must be no such item yet.
  Item& Add(const ObjectId& id, Lane lane);
  void Erase(Item& item);

  // Takes the first item out of its lane's line; null if there is none.
  Item* Pop(Lane lane);
  // Puts an item that has had its turn at the front of a lane.
  void Requeue(Item& item, Lane lane);
  void Requeue(Item& item) { Requeue(item, item.lane); }
  // Requeues the first `count` items of `line`, in their order.
  void Release(Line& line, size_t count = kNoLimit);
  void Park(Item& item, Line& line) { Place(item, &line, /*shelved=*/false); }
  void Shelve(Item& item, Line* line) { Place(item, line, /*shelved=*/true); }

  size_t load(Lane lane) const { return loads_[static_cast<size_t>(lane)]; }
  size_t queued(Lane lane) const { return lanes_[static_cast<size_t>(lane)].size(); }
  size_t shelved() const { return shelved_; }
  const std::map<ObjectId, Item>& items() const { return items_; }

 private:
  void Place(Item& item, Line* line, bool shelved);
  size_t& CountOf(const Item& item);

  std::map<ObjectId, Item> items_;
  std::array<Line, kLaneCount> lanes_;
  std::array<size_t, kLaneCount> loads_{};
  size_t shelved_ = 0;
  uint64_t clock_ = 0;
};

}  // namespace sharder
