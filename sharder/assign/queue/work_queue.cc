#include "sharder/assign/queue/work_queue.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "sharder/base/assert.h"

namespace sharder {
namespace {

// A list that has resumed fills its lane again within this time.
constexpr absl::Duration kBacklogGap = absl::Seconds(10);

constexpr size_t IndexOf(Lane lane) { return static_cast<size_t>(lane); }
constexpr size_t IndexOf(ItemState state) { return static_cast<size_t>(state); }

bool MayChange(ItemState from, ItemState to) {
  if (to == ItemState::kQueued) return from != ItemState::kInFlight;
  if (to == ItemState::kDeciding) return from != ItemState::kDeciding;
  return from == ItemState::kDeciding;
}

bool IsInList(ItemState state) {
  return state == ItemState::kQueued || state == ItemState::kAwaitingOwnerRead ||
         state == ItemState::kAwaitingFence || state == ItemState::kAwaitingOwner ||
         state == ItemState::kAwaitingBudget || state == ItemState::kAwaitingRoom ||
         state == ItemState::kAwaitingFamily;
}

}  // namespace

WorkQueue::WorkQueue(Env& env, Throttle& throttle, std::function<void(Item&)> on_turn)
    : env_(env), throttle_(throttle), on_turn_(std::move(on_turn)) {}

bool WorkQueue::Offer(size_t resource, ObjectMeta object, Lane lane) {
  const ObjectId id = ObjectId::Of(resource, object);
  const auto [entry, added] = items_.try_emplace(id, id, lane, env_.Now());
  Item& item = entry->second;
  if (added) {
    // What a list brings during a backlog has been waiting in the cluster for all that time.
    const Lanes& lanes = LanesOf(resource);
    const bool behind =
        lane >= Lane::kBacklog && lane <= Lane::kFailover && env_.Now() < lanes.backlog_ends;
    item.without_shard_since = behind ? lanes.backlog_began : env_.Now();
    Count(item, +1);
    Learn(item, std::move(object));
    if (item.object_.resource_version.empty()) MarkStale(item);
    Enter(item, ItemState::kQueued, lane, &ListOf(resource, lane));
  } else if (item.object_.resource_version != object.resource_version) {
    // Versions have no order, so there is no telling which of the two is current.
    MarkStale(item);
    if (item.left_watch()) item.news_ = {};
  }
  return added;
}

void WorkQueue::Update(Item& item, ObjectMeta object) {
  if (item.state_ != ItemState::kInFlight) return Learn(item, std::move(object));
  item.news_ = std::make_unique<ObjectMeta>(std::move(object));
}

void WorkQueue::Refresh(Item& item, ObjectMeta object) {
  const uint64_t learnt = item.learnt_;
  Update(item, std::move(object));
  item.learnt_ = learnt;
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
  const auto* update = std::get_if<std::unique_ptr<ObjectMeta>>(&item.news_);
  if (update == nullptr) return false;
  const bool differs = (*update)->resource_version != item.object_.resource_version;
  if (differs) Learn(item, std::move(**update));
  item.news_ = {};
  return differs;
}

Item* WorkQueue::Pop(size_t resource, Lane lane) {
  SHARDER_ASSERT(count(ItemState::kDeciding) == 0);
  return Pop(ListOf(resource, lane));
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
  item.pending_ =
      CallFor(item, std::move(request),
              [this, &item, was_stale, done = std::move(done)](absl::StatusOr<HttpResponse> reply) {
                Enter(item, ItemState::kDeciding, item.lane_);
                // A read that failed has settled nothing.
                if (was_stale && !reply.ok() && HttpCodeOf(reply.status()) != 404) MarkStale(item);
                done(std::move(reply));
              });
}

Handle WorkQueue::CallFor(const Item& item, ApiRequest request, ApiCallback done) {
  return LanesOf(item.id_.resource).Call(item.lane_, std::move(request), std::move(done));
}

void WorkQueue::Requeue(Item& item, Lane lane) {
  WaitList& list = ListOf(item.id_.resource, lane);
  Enter(item, ItemState::kQueued, lane, &list);
  list.splice(list.begin(), list, item.position_);
}

void WorkQueue::Wait(Item& item, ItemState state, WaitList& list) {
  SHARDER_ASSERT(IsWaiting(state));
  Enter(item, state, item.lane_, &list);
  if (IsShelved(state)) item.polls_for_ = ItemState::kQueued;
}

void WorkQueue::Wait(Item& item, ItemState state, absl::Duration delay, Lane lane) {
  SHARDER_ASSERT(IsWaiting(state));
  Enter(item, state, item.lane_);
  if (IsShelved(state)) item.polls_for_ = state;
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

void WorkQueue::ForEach(const std::function<void(Item&)>& visit) {
  for (auto& [id, item] : items_) visit(item);
}

size_t WorkQueue::load(size_t resource, Lane lane) const {
  const auto found = resources_.find(resource);
  return found == resources_.end() ? 0 : found->second.loads[IndexOf(lane)];
}

size_t WorkQueue::count(size_t resource, ItemState state) const {
  const auto found = resources_.find(resource);
  return found == resources_.end() ? 0 : found->second.counts[IndexOf(state)];
}

Throttle::Flow::Brake WorkQueue::brake(size_t resource) const {
  const auto found = resources_.find(resource);
  return found == resources_.end() ? Throttle::Flow::Brake::kNone : found->second.brake();
}

size_t WorkQueue::load(Lane lane) const {
  size_t sum = 0;
  for (const auto& [resource, lanes] : resources_) sum += lanes.loads[IndexOf(lane)];
  return sum;
}

size_t WorkQueue::queued(Lane lane) const {
  size_t sum = 0;
  for (const auto& [resource, lanes] : resources_) sum += lanes.lists[IndexOf(lane)].size();
  return sum;
}

size_t WorkQueue::count(ItemState state) const {
  size_t sum = 0;
  for (const auto& [resource, lanes] : resources_) sum += lanes.counts[IndexOf(state)];
  return sum;
}

// Resources take turns, but for the order of owners and children. See Lane.
bool WorkQueue::Lanes::HasWork(Lane lane) const {
  if (lists[IndexOf(lane)].empty()) return false;
  if (lane == Lane::kBacklogChildren) return !queue.MustWaitFor(Lane::kBacklog);
  return lane != Lane::kFailover || !queue.MustWaitFor(Lane::kFailoverChildren);
}

bool WorkQueue::MustWaitFor(Lane lane) const {
  return std::any_of(resources_.begin(), resources_.end(), [&](const auto& entry) {
    return !entry.second.lists[IndexOf(lane)].empty() && !entry.second.IsHeldUp(lane);
  });
}

WorkQueue::Lanes& WorkQueue::LanesOf(size_t resource) {
  return resources_.try_emplace(resource, *this, resource).first->second;
}

WaitList& WorkQueue::ListOf(size_t resource, Lane lane) {
  return LanesOf(resource).lists[IndexOf(lane)];
}

void WorkQueue::Enter(Item& item, ItemState state, Lane lane, WaitList* list) {
  SHARDER_ASSERT(MayChange(item.state_, state));
  SHARDER_ASSERT(IsInList(state) == (list != nullptr));
  // What the watch said during a request is taken in before the item goes on.
  SHARDER_ASSERT(item.state_ == ItemState::kInFlight ||
                 !std::holds_alternative<std::unique_ptr<ObjectMeta>>(item.news_));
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
  Lanes& lanes = LanesOf(item.id_.resource);
  lanes.counts[IndexOf(item.state_)] += by;
  if (IsShelved(item.state_)) {
    shelved_ += by;
    return;
  }
  size_t& load = lanes.loads[IndexOf(item.lane_)];
  const bool was_full = load >= kFullLane;
  load += by;
  if (was_full != (load >= kFullLane) && item.lane_ <= Lane::kFailover) CountFullLane(lanes, by);
}

void WorkQueue::CountFullLane(Lanes& lanes, int by) {
  const Instant now = env_.Now();
  if (now >= lanes.backlog_ends) lanes.backlog_began = now;
  lanes.full_lanes += by;
  lanes.backlog_ends = lanes.full_lanes > 0 ? Instant::Future() : now + kBacklogGap;
}

}  // namespace sharder
