#include "sharder/control/assigner.h"

#include <algorithm>
#include <utility>

#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

// A list pauses at the first bound, and the watch is dropped at the second.
constexpr size_t kLaneLowWater = 500;
constexpr size_t kLaneCapacity = 2500;
constexpr size_t kMaxAwaitingBudget = 500;  // For each shard.
constexpr absl::Duration kMaxWaitForChildren = absl::Seconds(2);
constexpr absl::Duration kReconsiderPeriod = absl::Seconds(1);
constexpr absl::Duration kReconcilingPoll = absl::Seconds(5);

}  // namespace

Assigner::Assigner(Site& site, Membership& membership, Drains& drains, Followers& followers,
                   Callbacks callbacks)
    : site_(site),
      membership_(membership),
      drains_(drains),
      followers_(followers),
      callbacks_(std::move(callbacks)),
      owners_(site, queue_,
              [this](Item& child, const absl::Status& status) { OnFailure(child, status); }),
      overwrites_(site),
      reconsider_(site.env, [this] { Reconsider(); }) {
  site_.cluster.throttle.Add(this);
}

Assigner::~Assigner() { site_.cluster.throttle.Remove(this); }

bool Assigner::OnUpdated(size_t resource, ObjectMeta object) {
  const ObjectId id = ObjectId::Of(resource, object);
  Lane lane = drains_.Has(id) ? Lane::kHandover : Lane::kNew;
  if (!ShardOf(site_.ring(), object).empty()) {
    lane = site_.IsMain(resource) ? Lane::kFailover : Lane::kFailoverChildren;
  }
  Item* item = queue_.Find(id);
  if (item == nullptr) {
    if (queue_.load(lane) >= kLaneCapacity) return false;
    Offer(resource, std::move(object), lane);
    return true;
  }
  owners_.Invalidate(id);
  if (item->busy) {
    item->newer = std::move(object);
    item->removed = false;
    return true;
  }
  const bool relabelled = ShardOf(site_.ring(), object) != ShardOf(site_.ring(), item->object) ||
                          object.uid != item->object.uid;
  // A review that made it wait may now come out differently. A backoff runs its course.
  const bool review_again =
      item->shelved && item->failures == 0 && site_.ring().handover().reviews_writes();
  Learn(*item, std::move(object));
  if (relabelled || review_again) {
    item->children_ahead = 0;
    queue_.Requeue(*item, lane);
    site_.cluster.throttle.Wake();
  }
  return true;
}

void Assigner::OnRemoved(const ObjectId& id) {
  owners_.Invalidate(id);
  Item* item = queue_.Find(id);
  if (item == nullptr) return;
  item->newer.reset();
  item->removed = true;
  if (!item->busy) Finish(*item);
}

Item& Assigner::Offer(size_t resource, ObjectMeta object, Lane lane) {
  const ObjectId id = ObjectId::Of(resource, object);
  if (Item* item = queue_.Find(id)) {
    // Versions have no order, so there is no telling which of the two is current.
    if (item->object.resource_version != object.resource_version) {
      item->stale = true;
      item->removed = false;
    }
    return *item;
  }
  owners_.Invalidate(id);
  Item& item = queue_.Add(id, lane);
  item.first_seen = site_.env.Now();
  Learn(item, std::move(object));
  site_.cluster.throttle.Wake();
  return item;
}

bool Assigner::HasRoom(Lane lane) const { return queue_.load(lane) < kLaneLowWater; }

void Assigner::Reconsider() {
  for (auto& [shard, line] : awaiting_clearance_) {
    if (line.empty()) continue;
    if (site_.ring().IsAvailable(shard) || membership_.RequestFence(shard, site_.cluster.name())) {
      queue_.Release(line);
    }
  }
  for (auto& [shard, line] : awaiting_budget_) queue_.Release(line, drains_.Room(shard));
  const auto is_empty = [](const auto& entry) { return entry.second.empty(); };
  std::erase_if(awaiting_clearance_, is_empty);
  std::erase_if(awaiting_budget_, is_empty);
  if (!awaiting_clearance_.empty() || !awaiting_budget_.empty()) {
    reconsider_.RingWithin(kReconsiderPeriod);
  }
  if (!queue_.items().empty()) site_.cluster.throttle.Wake();
}

void Assigner::RetryNow(size_t resource) {
  for (const auto& [id, entry] : queue_.items()) {
    if (id.resource != resource || entry.failures == 0 || !entry.shelved) continue;
    queue_.Requeue(*queue_.Find(id));
  }
  site_.cluster.throttle.Wake();
}

void Assigner::Forget(size_t resource) {
  std::vector<ObjectId> ids;
  for (const auto& [id, item] : queue_.items()) {
    if (id.resource == resource) ids.push_back(id);
  }
  for (const ObjectId& id : ids) {
    if (Item* item = queue_.Find(id)) Finish(*item);
  }
}

void Assigner::AddTo(RingClusterReport& report) const {
  for (const auto& [id, item] : queue_.items()) {
    if (!site_.ring().IsAvailable(ShardOf(site_.ring(), item.object))) ++report.without_live_shard;
  }
  const auto queued = [this](Lane lane) { return static_cast<int64_t>(queue_.queued(lane)); };
  QueueDepths& depths = report.queues;
  depths.fresh = queued(Lane::kNew) + queued(Lane::kBacklog) + queued(Lane::kBacklogChildren);
  depths.failover = queued(Lane::kFailoverChildren) + queued(Lane::kFailover);
  depths.drain = queued(Lane::kHandover) + queued(Lane::kDrain);
  depths.waiting = static_cast<int64_t>(queue_.shelved()) + queued(Lane::kRetry);
  for (const auto& [shard, line] : awaiting_clearance_) {
    depths.waiting += static_cast<int64_t>(line.size());
  }
}

std::vector<Problem> Assigner::Problems() const {
  std::vector<Problem> problems = overwrites_.Problems();
  for (const auto& [id, reason] : rejections_) {
    problems.push_back(
        site_.ProblemWith(id, ProblemKind::kPatchRejected,
                          absl::StrCat("cannot label ", site_.Describe(id), ": ", reason)));
  }
  return problems;
}

bool Assigner::WorkOnOne(Lane lane) {
  Item* item = queue_.Pop(lane);
  if (item == nullptr) return false;
  if (item->stale) {
    Reread(*item);
  } else if (!site_.Concerns(item->id.resource, item->object)) {
    Finish(*item);
  } else if (site_.IsMain(item->id.resource)) {
    WorkOnMain(*item);
  } else {
    WorkOnChild(*item);
  }
  return true;
}

void Assigner::WorkOnMain(Item& item) {
  const Decision decision = site_.DecideMain(item.id.resource, item.object);
  if (decision.action == Action::kAssign && SendChildrenAhead(item)) return;
  Act(item, decision);
}

void Assigner::WorkOnChild(Item& item) {
  const std::optional<ObjectId> owner_id = site_.OwnerOf(item.object);
  if (!owner_id) return Act(item, site_.DecideChild(item.object, nullptr));

  const Item* pending = queue_.Find(*owner_id);
  if (pending != nullptr && ShardOf(site_.ring(), pending->object).empty()) {
    if (pending->children_ahead == 0 || item.ahead_of != owner_id) {
      Arrive(item);
      return owners_.Await(*owner_id, item);
    }
    ObjectMeta owner = pending->object;
    const std::string& key = site_.ring().keys().shard;
    std::erase_if(owner.labels, [&](const auto& label) { return label.first == key; });
    owner.labels.emplace_back(key, site_.DecideMain(owner_id->resource, owner).to);
    return Act(item, site_.DecideChild(item.object, &owner));
  }

  // The fence comes first, so that the owner's label is still fresh when the move is sent. But
  // with an objectSelector, only the owner can tell whether there is anything to fence for.
  const std::string shard(ShardOf(site_.ring(), item.object));
  if (!shard.empty() && !site_.ring().IsAvailable(shard) &&
      site_.ring().spec().object_selector.requirements.empty() && AwaitClearance(item, shard)) {
    return;
  }

  const Owners::Read* read = owners_.Find(*owner_id, item);
  if (read == nullptr) return owners_.Fetch(*owner_id, item);
  if (!read->owner) return Act(item, site_.DecideChild(item.object, nullptr));

  const Decision decision = site_.DecideChild(item.object, &*read->owner);
  if (decision.reason == Reason::kNotSelected ||
      !site_.Concerns(owner_id->resource, *read->owner)) {
    followers_.NotePassedOver(*read->owner);
    return Finish(item);
  }
  if (decision.reason != Reason::kOwnerUnassigned) return Act(item, decision);
  Offer(owner_id->resource, *read->owner, item.lane);
  owners_.Await(*owner_id, item);
}

// Between its acknowledgement and its new label nobody reconciles an owner. That is the time to
// move its children, so that the new shard finds them there.
bool Assigner::SendChildrenAhead(Item& owner) {
  owner.children_ahead = 0;
  // A watch can lag. Old news of an owner makes its own write fail, but not those of its children.
  if (owner.unassigned_at < followers_.LastAdded(owner.id)) {
    if (owner.failures > 0) return false;
    Reread(owner);
    return true;
  }
  for (auto& [id, object] : followers_.Take(owner.id)) {
    if (Has(id)) continue;
    Item& child = Offer(id.resource, std::move(object), owner.lane);
    child.ahead_of = owner.id;
    queue_.Requeue(child);
    ++owner.children_ahead;
  }
  if (owner.children_ahead == 0) return false;
  owner.pending = site_.env.After(kMaxWaitForChildren, [this, &owner] {
    queue_.Requeue(owner);
    site_.cluster.throttle.Wake();
  });
  return true;
}

// A child that went ahead has moved, or cannot now. Either way its owner need not wait for it.
void Assigner::Arrive(Item& child) {
  const std::optional<ObjectId> owner_id = std::exchange(child.ahead_of, std::nullopt);
  Item* owner = owner_id ? queue_.Find(*owner_id) : nullptr;
  if (owner == nullptr || owner->children_ahead == 0 || --owner->children_ahead > 0) return;
  if (!owner->busy) queue_.Requeue(*owner);
  site_.cluster.throttle.Wake();
}

void Assigner::Act(Item& item, const Decision& decision, bool reviewed) {
  if (decision.reason == Reason::kDraining) {
    drains_.Begin(item.id, decision.from);
    callbacks_.on_misplaced();
    for (Item* child : Erase(item)) queue_.Requeue(*child);
    return;
  }
  if (decision.reason == Reason::kReconciling) return Postpone(item, kReconcilingPoll, item.lane);
  // Whatever else it waits for comes with a change of the ring, and so with a list or a sweep.
  if (!decision.writes()) return Finish(item);

  if (decision.action == Action::kAssign) {
    const absl::Duration delay = overwrites_.Delay(item.object);
    if (delay > absl::ZeroDuration()) return Postpone(item, delay, item.lane);
  }
  if (!reviewed && site_.ring().handover().reviews_writes()) return Review(item);
  if (decision.needs_fence && AwaitClearance(item, decision.from)) return;
  if (item.lane == Lane::kDrain || decision.action == Action::kDrain) callbacks_.on_misplaced();
  if (decision.action == Action::kDrain && AwaitBudget(item, decision.from)) return;
  Write(item, decision);
}

bool Assigner::AwaitClearance(Item& item, const std::string& shard) {
  if (membership_.RequestFence(shard, site_.cluster.name())) return false;
  Arrive(item);
  queue_.Park(item, awaiting_clearance_[shard]);
  reconsider_.RingWithin(kReconsiderPeriod);
  return true;
}

bool Assigner::AwaitBudget(Item& item, const std::string& shard) {
  if (drains_.Has(item.id) || drains_.Room(shard) > 0) {
    drains_.Begin(item.id, shard);
    return false;
  }
  Line& line = awaiting_budget_[shard];
  if (line.size() >= kMaxAwaitingBudget) {
    Finish(item);  // The next sweep finds it again.
    return true;
  }
  queue_.Shelve(item, &line);
  reconsider_.RingWithin(kReconsiderPeriod);
  callbacks_.on_room();
  return true;
}

void Assigner::Learn(Item& item, ObjectMeta object) {
  item.object = std::move(object);
  item.seen = queue_.Tick();
  item.removed = false;
}

void Assigner::Finish(Item& item) {
  drains_.End(item.id);
  for (Item* child : Erase(item)) queue_.Requeue(*child);
}

// The children go too: they would only bring their owner back.
void Assigner::Drop(Item& item) {
  drains_.End(item.id);
  for (Item* child : Erase(item)) Finish(*child);
  callbacks_.on_dropped();
}

// Returns the children that awaited the item.
std::vector<Item*> Assigner::Erase(Item& item) {
  Arrive(item);
  if (rejections_.erase(item.id) > 0) callbacks_.on_problem();
  std::vector<Item*> children = owners_.Done(item.id);
  const Lane lane = item.lane;
  queue_.Erase(item);
  if (!children.empty()) site_.cluster.throttle.Wake();
  if (queue_.items().empty()) owners_.Clear();
  if (HasRoom(lane)) callbacks_.on_room();
  return children;
}

}  // namespace sharder
