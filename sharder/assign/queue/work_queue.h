// Owns the objects in motion in one site, and takes each from one state to the next.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <map>

#include "sharder/assign/queue/item.h"
#include "sharder/assign/queue/throttle.h"

namespace sharder {

// Wakes the throttle whenever an item is queued. Whoever is given an item in kDeciding ends its
// turn before returning to the loop, with Send, Requeue, Wait or Erase.
class WorkQueue {
 public:
  static constexpr size_t kNoLimit = std::numeric_limits<size_t>::max();

  WorkQueue(Env& env, Throttle& throttle) : env_(env), throttle_(throttle) {}

  // From a list or a read. A new item goes to the back of `lane`, and the result is true.
  // An object with no version is read before it is decided on.
  bool Offer(size_t resource, ObjectMeta object, Lane lane);
  // From the watch. During a request, what it says is kept for CatchUp.
  void Update(Item& item, ObjectMeta object);
  void NoteLeftWatch(Item& item);
  // From a reply.
  void Learn(Item& item, ObjectMeta object);
  void MarkStale(Item& item) { item.version_ = Item::Version::kDisputed; }
  // Learns what the watch said during the request. False if it showed no new version.
  bool CatchUp(Item& item);
  // Catches up, and says whether anything but the reply has brought news since the request left.
  bool Overtaken(Item& item) { return CatchUp(item) || item.stale(); }

  // Gives the first item its turn; null if there is none.
  Item* Pop(Lane lane);
  Item* Pop(WaitList& list);

  // The item has another turn in `done`.
  void Send(Item& item, ApiRequest request, ApiCallback done);
  // A request in the item's turn that is not about the item itself, and leaves its state alone.
  [[nodiscard]] Handle CallFor(const Item& item, ApiRequest request, ApiCallback done);
  // Puts an item that is not in flight at the front of a lane, and so ends any wait.
  void Requeue(Item& item, Lane lane);
  void Requeue(Item& item) { Requeue(item, item.lane()); }
  void Wait(Item& item, ItemState state, WaitList& list);
  // Requeues the item in `lane` after `delay`.
  void Wait(Item& item, ItemState state, absl::Duration delay, Lane lane);
  // Requeues the first `count` items of `list`, in their order.
  void Release(WaitList& list, size_t count = kNoLimit);
  // In any state. Cancels its request.
  void Erase(Item& item);

  // Orders what is learnt and what is asked, which the clock is too coarse for.
  uint64_t Tick() { return ++ticks_; }

  Item* Find(const ObjectId& id);
  const std::map<ObjectId, Item>& items() const { return items_; }
  // The lane's items in all states but the shelved ones.
  size_t load(Lane lane) const { return loads_[static_cast<size_t>(lane)]; }
  size_t queued(Lane lane) const { return lanes_[static_cast<size_t>(lane)].size(); }
  size_t count(ItemState state) const { return counts_[static_cast<size_t>(state)]; }
  size_t shelved() const { return shelved_; }

 private:
  // Every change of state goes through here. It ends the wait or the request that the item had.
  void Enter(Item& item, ItemState state, Lane lane, WaitList* list = nullptr);
  void Count(const Item& item, int by);
  WaitList& ListOf(Lane lane) { return lanes_[static_cast<size_t>(lane)]; }

  Env& env_;
  Throttle& throttle_;
  std::map<ObjectId, Item> items_;
  std::array<WaitList, kLaneCount> lanes_;
  std::array<size_t, kLaneCount> loads_{};
  std::array<size_t, kItemStateCount> counts_{};
  size_t shelved_ = 0;
  uint64_t ticks_ = 0;
};

}  // namespace sharder
