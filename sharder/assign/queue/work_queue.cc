#include "sharder/assign/queue/work_queue.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "sharder/base/assert.h"

namespace sharder {
namespace {

bool MayChange(ItemState from, ItemState to) {
  if (to == ItemState::kQueued) return from != ItemState::kInFlight;
  if (to == ItemState::kDeciding) return from != ItemState::kDeciding;
  return from == ItemState::kDeciding;
}

bool IsInList(ItemState state) {
  return state == ItemState::kQueued || state == ItemState::kAwaitingOwnerRead ||
         state == ItemState::kAwaitingFence || state == ItemState::kAwaitingOwner ||
         state == ItemState::kAwaitingBudget;
}

}  // namespace

bool WorkQueue::Offer(size_t resource, ObjectMeta object, Lane lane) {
  const ObjectId id = ObjectId::Of(resource, object);
  const auto [entry, added] = items_.try_emplace(id, id, lane, env_.Now());
  Item& item = entry->second;
  if (added) {
    Count(item, +1);
    Learn(item, std::move(object));
    if (item.object_.resource_version.empty()) MarkStale(item);
    Enter(item, ItemState::kQueued, lane, &ListOf(lane));
  } else if (item.object_.resource_version != object.resource_version) {
    // Versions have no order, so there is no telling which of the two is current.
    MarkStale(item);
    if (item.left_watch()) item.news_ = {};
  }
  return added;
}

void WorkQueue::Update(Item& item, ObjectMeta object) {
  if (item.state_ != ItemState::kInFlight) return Learn(item, std::move(object));
  item.news_ = std::move(object);
}

void WorkQueue::NoteLeftWatch(Item& item) {
  SHARDER_ASSERT(item.state_ == ItemState::kInFlight);
  item.news_ = Item::Removal();
}

void WorkQueue::Learn(Item& item, ObjectMeta object) {
  SHARDER_ASSERT(item.state_ != ItemState::kInFlight);
  item.object_ = std::move(object);
  item.learnt_ = Tick();
  item.news_ = {};
}

bool WorkQueue::CatchUp(Item& item) {
  ObjectMeta* update = std::get_if<ObjectMeta>(&item.news_);
  if (update == nullptr) return false;
  const bool differs = update->resource_version != item.object_.resource_version;
  if (differs) Learn(item, std::move(*update));
  item.news_ = {};
  return differs;
}

Item* WorkQueue::Pop(Lane lane) {
  SHARDER_ASSERT(count(ItemState::kDeciding) == 0);
  return Pop(ListOf(lane));
}

Item* WorkQueue::Pop(WaitList& list) {
  if (list.empty()) return nullptr;
  Item* item = list.front();
  Enter(*item, ItemState::kDeciding, item->lane_);
  return item;
}

void WorkQueue::Send(Item& item, ApiRequest request, ApiCallback done) {
  Enter(item, ItemState::kInFlight, item.lane_);
  const bool was_stale = item.stale();
  item.version_ = Item::Version::kLatestKnown;
  item.pending_ = throttle_.Call(
      std::move(request),
      [this, &item, was_stale, done = std::move(done)](absl::StatusOr<HttpResponse> reply) {
        Enter(item, ItemState::kDeciding, item.lane_);
        // A read that failed has settled nothing.
        if (was_stale && !reply.ok() && HttpCodeOf(reply.status()) != 404) MarkStale(item);
        done(std::move(reply));
      });
}

Handle WorkQueue::CallFor(const Item& /*item*/, ApiRequest request, ApiCallback done) {
  return throttle_.Call(std::move(request), std::move(done));
}

void WorkQueue::Requeue(Item& item, Lane lane) {
  WaitList& list = ListOf(lane);
  Enter(item, ItemState::kQueued, lane, &list);
  list.splice(list.begin(), list, item.position_);
}

void WorkQueue::Wait(Item& item, ItemState state, WaitList& list) {
  SHARDER_ASSERT(IsWaiting(state));
  Enter(item, state, item.lane_, &list);
}

void WorkQueue::Wait(Item& item, ItemState state, absl::Duration delay, Lane lane) {
  SHARDER_ASSERT(IsWaiting(state));
  Enter(item, state, item.lane_);
  item.pending_ = env_.After(delay, [this, &item, lane] { Requeue(item, lane); });
}

void WorkQueue::Release(WaitList& list, size_t count) {
  const std::vector<Item*> first(
      list.begin(), std::next(list.begin(), static_cast<ptrdiff_t>(std::min(count, list.size()))));
  std::for_each(first.rbegin(), first.rend(), [this](Item* item) { Requeue(*item); });
}

void WorkQueue::Erase(Item& item) {
  if (item.list_ != nullptr) item.list_->erase(item.position_);
  Count(item, -1);
  items_.erase(items_.find(item.id_));
}

Item* WorkQueue::Find(const ObjectId& id) {
  const auto found = items_.find(id);
  return found == items_.end() ? nullptr : &found->second;
}

void WorkQueue::Enter(Item& item, ItemState state, Lane lane, WaitList* list) {
  SHARDER_ASSERT(MayChange(item.state_, state));
  SHARDER_ASSERT(IsInList(state) == (list != nullptr));
  // What the watch said during a request is taken in before the item goes on.
  SHARDER_ASSERT(item.state_ == ItemState::kInFlight ||
                 !std::holds_alternative<ObjectMeta>(item.news_));
  item.pending_.reset();
  if (item.list_ != nullptr) item.list_->erase(item.position_);
  Count(item, -1);
  item.state_ = state;
  item.lane_ = lane;
  Count(item, +1);
  item.list_ = list;
  if (list != nullptr) item.position_ = list->insert(list->end(), &item);
  if (state == ItemState::kQueued) throttle_.Wake();
}

void WorkQueue::Count(const Item& item, int by) {
  counts_[static_cast<size_t>(item.state_)] += by;
  (IsShelved(item.state_) ? shelved_ : loads_[static_cast<size_t>(item.lane_)]) += by;
}

}  // namespace sharder
