// Owns the objects in motion in one site, and takes each from one state to the next.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>

#include "sharder/assign/queue/item.h"
#include "sharder/assign/queue/throttle.h"

namespace sharder {

// Each resource has lanes of its own, and the throttle says when an item in them has its turn.
// Whoever is given an item in kDeciding ends its turn before returning to the loop, with Send,
// Requeue, Wait or Erase.
class WorkQueue {
 public:
  static constexpr size_t kNoLimit = std::numeric_limits<size_t>::max();
  // A lane with this load is full, and its lists pause.
  static constexpr size_t kFullLane = 500;

  WorkQueue(Env& env, Throttle& throttle, std::function<void(Item&)> on_turn);

  // From a list or a read. A new item goes to the back of `lane`, and the result is true.
  // An object with no version is read before it is decided on.
  bool Offer(size_t resource, ObjectMeta object, Lane lane);
  // From the watch. During a request, what it says is kept for CatchUp.
  void Update(Item& item, ObjectMeta object);
  // The same, for a change that leaves the object's place as it was. It does not count as learnt.
  void Refresh(Item& item, ObjectMeta object);
  void NoteLeftWatch(Item& item);
  // From a reply.
  void Learn(Item& item, ObjectMeta object);
  void MarkStale(Item& item) { item.version_ = Item::Version::kDisputed; }
  // Learns what the watch said during the request. False if it showed no new version.
  bool CatchUp(Item& item);
  // Catches up, and says whether anything but the reply has brought news since the request left.
  bool Overtaken(Item& item) { return CatchUp(item) || item.stale(); }

  // Gives the first item its turn; null if there is none.
  Item* Pop(size_t resource, Lane lane);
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
  // `visit` may change an item's state, but not add or erase one.
  void ForEach(const std::function<void(Item&)>& visit);

  // The lane's items in all states but the shelved ones.
  size_t load(size_t resource, Lane lane) const;
  size_t count(size_t resource, ItemState state) const;
  Throttle::Flow::Brake brake(size_t resource) const;
  // These four are over all resources.
  size_t load(Lane lane) const;
  size_t queued(Lane lane) const;
  size_t count(ItemState state) const;
  size_t shelved() const { return shelved_; }

 private:
  // What is kept for each resource.
  struct Lanes : Throttle::Flow {
    Lanes(WorkQueue& owner, size_t index) : Flow(owner.throttle_), queue(owner), resource(index) {}

    bool HasWork(Lane lane) const override;
    void WorkOnOne(Lane lane) override { queue.on_turn_(*queue.Pop(resource, lane)); }

    WorkQueue& queue;
    const size_t resource;
    std::array<WaitList, kLaneCount> lists;
    std::array<size_t, kLaneCount> loads{};
    std::array<size_t, kItemStateCount> counts{};
    // The latest backlog: a time in which a lane for objects with no live shard kept filling up.
    int full_lanes = 0;
    Instant backlog_began;
    Instant backlog_ends = Instant::Past();
  };

  // Every change of state goes through here. It ends the wait or the request that the item had.
  void Enter(Item& item, ItemState state, Lane lane, WaitList* list = nullptr);
  void Count(const Item& item, int by);
  void CountFullLane(Lanes& lanes, int by);
  bool MustWaitFor(Lane lane) const;
  Lanes& LanesOf(size_t resource);
  WaitList& ListOf(size_t resource, Lane lane);

  Env& env_;
  Throttle& throttle_;
  const std::function<void(Item&)> on_turn_;
  std::map<size_t, Lanes> resources_;  // They outlive the items' requests.
  std::map<ObjectId, Item> items_;
  size_t shelved_ = 0;
  uint64_t ticks_ = 0;
};

}  // namespace sharder
