#include "sharder/assign/write/assigner.h"

#include <utility>

#include "sharder/base/assert.h"
#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

// A list pauses at the first bound, and the watch is dropped at the second.
constexpr size_t kLaneLowWater = 500;
constexpr size_t kLaneCapacity = 2500;
constexpr size_t kMaxShelved = 10'000;
constexpr int kConflictsBeforeBackoff = 5;
constexpr absl::Duration kReconcilingPoll = absl::Seconds(5);

}  // namespace

Assigner::Assigner(const SiteContext& context, Membership& membership, DrainBudget& budget)
    : context_(context),
      membership_(membership),
      drains_(context, budget),
      queue_(context.env, context.throttle),
      families_(context, queue_),
      waits_(context, queue_, membership, drains_),
      writer_(context, queue_, membership),
      retries_(context),
      overwrites_(context) {
  context_.throttle.Add(this);
}

Assigner::~Assigner() { context_.throttle.Remove(this); }

bool Assigner::OnUpdated(size_t resource, ObjectMeta object) {
  const ObjectId id = ObjectId::Of(resource, object);
  const absl::string_view shard = ShardOf(context_.ring(), object);
  Lane lane = drains_.Has(id) ? Lane::kHandover : Lane::kNew;
  if (!shard.empty()) {
    lane = context_.site().IsMain(resource) ? Lane::kFailover : Lane::kFailoverChildren;
  }
  Item* item = queue_.Find(id);
  if (item == nullptr) {
    if (queue_.load(lane) >= kLaneCapacity) return false;
    Offer(resource, std::move(object), lane);
    return true;
  }
  // Any change may turn a review. Other waits run their course, unless what they were for is past.
  const bool start_over = shard != ShardOf(context_.ring(), item->object()) ||
                          object.uid != item->object().uid ||
                          item->state() == ItemState::kAwaitingIdle;
  families_.OnChanged(id);
  queue_.Update(*item, std::move(object));
  if (start_over && item->state() != ItemState::kInFlight) queue_.Requeue(*item, lane);
  return true;
}

void Assigner::OnRemoved(const ObjectId& id) {
  families_.OnChanged(id);
  Item* item = queue_.Find(id);
  if (item == nullptr) return;
  if (item->state() == ItemState::kInFlight) return queue_.NoteLeftWatch(*item);
  Finish(*item);
}

void Assigner::Offer(size_t resource, ObjectMeta object, Lane lane) {
  const ObjectId id = ObjectId::Of(resource, object);
  if (queue_.Offer(resource, std::move(object), lane)) families_.OnChanged(id);
}

bool Assigner::HasRoom(size_t /*resource*/, Lane lane) const {
  return queue_.load(lane) < kLaneLowWater;
}

void Assigner::RetryNow(size_t resource) {
  for (const auto& [id, item] : queue_.items()) {
    if (id.resource != resource || item.failures == 0 || !IsShelved(item.state())) continue;
    queue_.Requeue(*queue_.Find(id));
  }
}

void Assigner::Forget(size_t resource) {
  std::vector<ObjectId> ids;
  for (const auto& [id, item] : queue_.items()) {
    if (id.resource == resource) ids.push_back(id);
  }
  for (const ObjectId& id : ids) Finish(*queue_.Find(id));
}

std::vector<Problem> Assigner::Problems() const {
  std::vector<Problem> problems = overwrites_.Problems();
  Append(retries_.Problems(), problems);
  Append(drains_.Problems(), problems);
  return problems;
}

bool Assigner::WorkOnOne(Lane lane) {
  Item* item = queue_.Pop(lane);
  if (item == nullptr) return false;
  SHARDER_ASSERT(item->stale() || !item->left_watch());
  if (item->stale()) {
    Reread(*item);
  } else if (!context_.site().Concerns(item->id().resource, item->object())) {
    Finish(*item);
  } else if (context_.site().IsMain(item->id().resource)) {
    WorkOnMain(*item);
  } else {
    WorkOnChild(*item);
  }
  return true;
}

void Assigner::WorkOnMain(Item& item) {
  const Decision decision = context_.DecideMain(item.id().resource, item.object());
  if (decision.action == Action::kAssign) {
    const Families::OwnerStep step = families_.SendChildrenAhead(item);
    if (step == Families::OwnerStep::kReadFirst) return Reread(item);
    if (step == Families::OwnerStep::kWaiting) return;
  }
  Act(item, decision);
}

void Assigner::WorkOnChild(Item& child) {
  if (const auto shard = families_.ShardToFenceFirst(child); shard && AwaitFence(child, *shard)) {
    return;
  }
  const auto on_failure = [this](Item& item, const absl::Status& error) { OnFailure(item, error); };
  if (families_.ReadOwnerFirst(child, on_failure)) return;
  if (const std::optional<Decision> decision = families_.DecideChild(child)) Act(child, *decision);
}

void Assigner::Act(Item& item, const Decision& decision) {
  if (decision.reason == Reason::kDraining) {
    // The acknowledgement will bring it back, on the watch.
    drains_.Begin(item.id(), decision.from);
    return Erase(item);
  }
  if (decision.reason == Reason::kReconciling) {
    return Postpone(item, ItemState::kAwaitingIdle, kReconcilingPoll, item.lane());
  }
  // Whatever else it waits for comes with a change of the ring, and so with a list or a sweep.
  if (!decision.writes()) return Finish(item);

  if (decision.action == Action::kAssign) {
    const absl::Duration delay = overwrites_.Delay(item.object());
    if (delay > absl::ZeroDuration()) {
      return Postpone(item, ItemState::kBackingOff, delay, item.lane());
    }
  }
  if (decision.review == ReviewState::kPending) return Review(item);
  if (decision.needs_fence && AwaitFence(item, decision.from)) return;
  const bool drain = decision.action == Action::kDrain;
  if (drain && !drains_.TryBegin(item.id(), decision.from)) return AwaitBudget(item, decision.from);
  Write(item, decision);
}

// False if the shard is fenced already.
bool Assigner::AwaitFence(Item& item, const std::string& shard) {
  if (membership_.RequestFence(shard, context_.site().cluster)) return false;
  families_.OnHeldUp(item);
  waits_.AwaitFence(item, shard);
  return true;
}

void Assigner::AwaitBudget(Item& item, const std::string& shard) {
  if (!waits_.AwaitBudget(item, shard)) return Finish(item);  // The next sweep finds it again.
  context_.listener.OnRoom();
}

void Assigner::Reread(Item& item) {
  writer_.Read(item, [this, &item, sent = context_.env.Now()](ObjectReply reply) {
    if (!reply.ok()) return OnError(item, reply);
    families_.OnRead(item.id(), reply.object, sent);
    // What the watch said meanwhile may be older, but then it has more to say.
    if (!queue_.CatchUp(item)) queue_.Learn(item, std::move(reply.object));
    queue_.Requeue(item);
  });
}

void Assigner::Review(Item& item) {
  writer_.ReadWhole(item, [this, &item](ObjectReply reply) {
    if (!reply.ok()) return OnError(item, reply);
    if (queue_.Overtaken(item)) return queue_.Requeue(item);
    queue_.Learn(item, std::move(reply.object));
    const Decision decision = context_.DecideMain(item.id().resource, item.object());
    const bool running = membership_.MayBeRunning(decision.from);
    Act(item, context_.site().Review(decision, reply.whole, running));
  });
}

void Assigner::Write(Item& item, const Decision& decision) {
  if (decision.action == Action::kDrain) overwrites_.NoteDrained(item.object());
  writer_.Patch(item, decision, [this, &item, decision](ObjectReply reply) {
    if (!reply.ok()) return OnError(item, reply);
    OnWritten(item, decision, std::move(reply));
  });
}

void Assigner::OnWritten(Item& item, const Decision& decision, ObjectReply reply) {
  const ObjectId& id = item.id();
  if (decision.action == Action::kAssign) overwrites_.NoteAssigned(id, item.object(), decision.to);
  item.conflicts = 0;
  item.failures = 0;
  if (decision.action != Action::kDrain) drains_.End(id);
  const bool main = context_.site().IsMain(id.resource);
  if (main) families_.OnOwnerWritten(id, reply.object, reply.asked);
  if (queue_.Overtaken(item)) {
    return queue_.Requeue(item, drains_.Has(id) ? Lane::kHandover : item.lane());
  }
  if (!main) {
    families_.OnChildWritten(id, reply.object, decision.to);
    return Finish(item);
  }

  // The ring may have changed while the write was on its way, and a sweep may have passed it.
  queue_.Learn(item, std::move(reply.object));
  const Decision next = context_.DecideMain(id.resource, item.object());
  if (!next.writes()) return Act(item, next);
  // Whatever took the label off again is not to be raced from here.
  if (next.action == decision.action && next.from == decision.from) {
    return OnFailure(item, absl::UnavailableError("an admission plugin undid the change"));
  }
  queue_.Requeue(item, Lane::kDrain);
}

void Assigner::OnError(Item& item, const ObjectReply& reply) {
  if (reply.outcome == ObjectReply::Outcome::kNotFound) {
    return queue_.Overtaken(item) ? queue_.Requeue(item) : Finish(item);
  }
  if (reply.outcome != ObjectReply::Outcome::kConflict) return OnFailure(item, reply.status);
  if (!queue_.CatchUp(item)) queue_.MarkStale(item);
  if (++item.conflicts >= kConflictsBeforeBackoff) return OnFailure(item, reply.status);
  // What the sweep found was never on the watch, so leaving it says nothing.
  if (item.left_watch() && item.lane() != Lane::kDrain) return Finish(item);
  queue_.Requeue(item);
}

void Assigner::OnFailure(Item& item, const absl::Status& status) {
  queue_.CatchUp(item);
  if (item.left_watch()) return Finish(item);
  if (IsRejection(status)) drains_.End(item.id());
  const Retry retry = retries_.After(item, status);
  Postpone(item, ItemState::kBackingOff, retry.delay, retry.lane);
}

void Assigner::Postpone(Item& item, ItemState state, absl::Duration delay, Lane lane) {
  if (queue_.shelved() >= kMaxShelved) {
    // The children go too: they would only bring their owner back.
    while (Item* child = families_.PopWaitingChild(item.id())) Finish(*child);
    Finish(item);
    return context_.listener.OnDropped();
  }
  families_.OnHeldUp(item);
  queue_.Wait(item, state, delay, lane);
  context_.listener.OnRoom();
}

void Assigner::Finish(Item& item) {
  drains_.End(item.id());
  Erase(item);
}

void Assigner::Erase(Item& item) {
  const size_t resource = item.id().resource;
  const Lane lane = item.lane();
  families_.OnLeaving(item);
  retries_.Forget(item.id());
  queue_.Erase(item);
  if (queue_.items().empty()) families_.OnQueueEmpty();
  if (HasRoom(resource, lane)) context_.listener.OnRoom();
}

}  // namespace sharder
