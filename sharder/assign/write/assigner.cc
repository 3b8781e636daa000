#include "sharder/assign/write/assigner.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "sharder/assign/queue/listed_object.h"
#include "sharder/base/assert.h"
#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

// These three are for each resource. At the first, what the watch shows is left to a later list.
constexpr size_t kLaneCapacity = 2500;
constexpr size_t kMaxShelved = 10'000;  // In each state.
constexpr size_t kMaxLeftAlone = 20;
constexpr int kConflictsBeforeBackoff = 5;
constexpr absl::Duration kShortestIdlePoll = absl::Seconds(5);
constexpr absl::Duration kLongestIdlePoll = absl::Minutes(5);
constexpr absl::Duration kLeftAlonePoll = absl::Seconds(30);

// Whether the reply to a write shows what was written. Admission can change a patch.
bool TookEffect(const RingView& ring, const Decision& decision, const ObjectMeta& object) {
  if (decision.action == Action::kDrain) return IsDraining(ring, object);
  if (decision.action == Action::kWithdraw) return !IsDraining(ring, object);
  return ShardOf(ring, object) == decision.to;
}

// Whether a decision that writes nothing leaves one of the ring's objects with nobody to serve it.
bool Strands(const RingView& ring, const Decision& decision) {
  return !ring.IsAvailable(decision.from) && !decision.holder_running && decision.in_ring() &&
         decision.reason != Reason::kNoShard;
}

// Whether a change of an object leaves as it was all that decides where its family goes.
bool SameStanding(const RingView& ring, const ObjectMeta& a, const ObjectMeta& b) {
  return a.uid == b.uid && ShardOf(ring, a) == ShardOf(ring, b) &&
         PinOf(ring, a) == PinOf(ring, b) && a.controller == b.controller;
}

// An object that comes back again and again must not get ahead of the others.
Lane LaneForLater(const Item& item) {
  return item.lane() == Lane::kDrain ? Lane::kDrain : Lane::kRetry;
}

}  // namespace

Assigner::Assigner(const SiteContext& context, Membership& membership, DrainBudget& budget)
    : context_(context),
      membership_(membership),
      drains_(context, budget),
      queue_(context.env, context.throttle, [this](Item& item) { WorkOn(item); }),
      families_(Families::For(
          {context, queue_, membership, drains_},
          [this](Item& child, const absl::Status& error) { OnFailure(child, error); })),
      waits_(context, queue_, membership, drains_),
      writer_(context, queue_, membership),
      retries_(context),
      fights_(context,
              [this](const ObjectId& id, const std::string& shard) {
                if (queue_.Find(id) != nullptr) return;
                Offer(id.resource, UnreadObject(context_.ring(), id, shard), Lane::kDrain);
              }),
      stalls_(context, queue_, membership, *families_) {}

bool Assigner::OnUpdated(size_t resource, ObjectMeta object) {
  const ObjectId id = ObjectId::Of(resource, object);
  const absl::string_view shard = ShardOf(context_.ring(), object);
  const bool acknowledged = drains_.Has(id) || IsBetweenShards(context_.ring(), object);
  Lane lane = acknowledged ? Lane::kHandover : Lane::kNew;
  if (!shard.empty()) lane = context_.FailoverLane(resource);
  Item* item = queue_.Find(id);
  if (item == nullptr) {
    if (queue_.load(resource, lane) >= kLaneCapacity) return false;
    Offer(resource, std::move(object), lane);
    return true;
  }
  // Any change may turn a review. Other waits run their course, unless what they were for is past.
  const bool start_over =
      shard != ShardOf(context_.ring(), item->object()) || object.uid != item->object().uid ||
      item->state() == ItemState::kAwaitingIdle || item->state() == ItemState::kLeftAlone;
  if (SameStanding(context_.ring(), item->object(), object)) {
    // Reads of owners stay good, or an object that never stops changing would never see one end.
    queue_.Refresh(*item, std::move(object));
  } else {
    families_->OnChanged(id);
    queue_.Update(*item, std::move(object));
  }
  if (start_over && item->state() != ItemState::kInFlight) queue_.Requeue(*item, lane);
  return true;
}

void Assigner::OnRemoved(const ObjectId& id) {
  families_->OnLeftWatch(id);
  Item* item = queue_.Find(id);
  if (item == nullptr) return;
  if (item->state() == ItemState::kInFlight) return queue_.NoteLeftWatch(*item);
  Finish(*item);
}

void Assigner::OnHandedOver(const ObjectId& id) {
  Item* item = queue_.Find(id);
  if (item != nullptr && ShardOf(context_.ring(), item->object()).empty()) return;
  // This can be ahead of the reply to the drain.
  item != nullptr ? queue_.MarkStale(*item) : drains_.End(id);
  families_->OnHandedOver(id);
}

void Assigner::Offer(size_t resource, ObjectMeta object, Lane lane) {
  const ObjectId id = ObjectId::Of(resource, object);
  stalls_.KeepChecking();
  if (queue_.Offer(resource, std::move(object), lane)) return families_->OnChanged(id);
  // A new pin is no part of a fight, and a drain that is counted needs no more of the budget.
  Item& item = *queue_.Find(id);
  if ((item.state() == ItemState::kYielding && lane == Lane::kHandover) ||
      (item.state() == ItemState::kAwaitingBudget && drains_.Has(id))) {
    queue_.Requeue(item);
  }
}

bool Assigner::HasRoom(size_t resource, Lane lane) const {
  return queue_.load(resource, lane) < WorkQueue::kFullLane;
}

void Assigner::Reconsider() {
  waits_.Reconsider();
  families_->Reconsider();
  const uint32_t epoch = fights_.Epoch();
  const bool new_placement = std::exchange(epoch_, epoch) != epoch;
  if (new_placement) foreign_labels_.Clear();
  if (!new_placement &&
      queue_.count(ItemState::kAwaitingIdle) + queue_.count(ItemState::kLeftAlone) == 0) {
    return;
  }
  queue_.ForEach([&](Item& item) {
    const auto running = [&] {
      return membership_.MayBeRunning(std::string(ShardOf(context_.ring(), item.object())));
    };
    if ((item.state() == ItemState::kYielding && new_placement) ||
        (item.state() == ItemState::kAwaitingIdle && !running()) ||
        (item.state() == ItemState::kLeftAlone && item.left_because != Reason::kOwnerUnassigned &&
         running())) {
      queue_.Requeue(item);
    }
  });
}

void Assigner::RetryNow(size_t resource) {
  queue_.ForEach([&](Item& item) {
    if (item.id().resource == resource && item.state() == ItemState::kBackingOff) {
      queue_.Requeue(item);
    }
  });
}

void Assigner::Forget(size_t resource) {
  waits_.Forget(resource);
  fights_.Forget(resource);
  more_left_alone_.erase(resource);
  std::vector<ObjectId> ids;
  for (const auto& [id, item] : queue_.items()) {
    if (id.resource == resource) ids.push_back(id);
  }
  for (const ObjectId& id : ids) Finish(*queue_.Find(id));
}

std::vector<Problem> Assigner::Problems() const {
  std::vector<Problem> problems = stalls_.Problems();
  Append(fights_.Problems(), problems);
  Append(retries_.Problems(), problems);
  Append(drains_.Problems(), problems);
  return problems;
}

void Assigner::WorkOn(Item& item) {
  SHARDER_ASSERT(item.stale() || !item.left_watch());
  stalls_.KeepChecking();
  if (item.stale()) return Reread(item);
  if (!context_.site().Concerns(item.id().resource, item.object())) return Finish(item);
  Take(item, families_->TakeTurn(item));
}

void Assigner::Take(Item& item, const Step& step) {
  switch (step.kind) {
    case Step::Kind::kAct:
      return Act(item, step.decision);
    case Step::Kind::kRead:
      return Reread(item);
    case Step::Kind::kAwaitFence:
      return AwaitFence(item, step.decision.from);
    case Step::Kind::kAwaitBudget:
      return AwaitBudget(item, step.decision.from);
    case Step::Kind::kDrop:
      return Finish(item);
    case Step::Kind::kWaiting:
      break;
  }
  if (!IsShelved(item.state())) return;
  if (item.state() == ItemState::kAwaitingOwner &&
      queue_.count(item.id().resource, item.state()) > kMaxShelved) {
    Finish(item);
    context_.listener.OnDropped();
  }
  context_.listener.OnRoom();
}

void Assigner::Act(Item& item, const Decision& decision) {
  if (decision.reason == Reason::kDraining) {
    // The acknowledgement will bring it back, on the watch.
    drains_.Begin(item.id(), decision.from);
    return Erase(item);
  }
  if (decision.reason == Reason::kReconciling) return AwaitIdle(item);
  if (!decision.writes()) return LeaveAlone(item, decision);

  if (const auto delay = fights_.Delay(item.object(), decision); delay > absl::ZeroDuration()) {
    drains_.End(item.id());
    return Postpone(item, ItemState::kYielding, delay, LaneForLater(item));
  }
  if (decision.review == ReviewState::kPending) return Review(item);
  if (decision.needs_fence && !membership_.RequestFence(decision.from, context_.site().cluster)) {
    return AwaitFence(item, decision.from);
  }
  // The budget counts families.
  const bool drain = decision.action == Action::kDrain && !decision.with_owner;
  if (drain && !drains_.TryBegin(item.id(), decision.from)) return AwaitBudget(item, decision.from);
  Decision write = decision;
  // An owner that is handed over directly would arrive before its children.
  write.notes_next |= drain && context_.ring().spec().hands_over_directly() &&
                      !families_->MayHaveFollowers(item.id());
  Write(item, write);
}

// Whatever it waits for comes with a change of the ring, and so with a list or a sweep. A few of
// those that are stranded stay in the queue, where Stalls sees them.
void Assigner::LeaveAlone(Item& item, const Decision& decision) {
  if (!Strands(context_.ring(), decision)) return Finish(item);
  const size_t resource = item.id().resource;
  if (queue_.count(resource, ItemState::kLeftAlone) >= kMaxLeftAlone) {
    more_left_alone_.insert(resource);
    return Finish(item);
  }
  item.left_because = decision.reason;
  Postpone(item, ItemState::kLeftAlone, kLeftAlonePoll, Lane::kRetry);
}

void Assigner::AwaitIdle(Item& item) {
  const absl::Duration waited = context_.env.Now() - item.first_seen();
  Postpone(item, ItemState::kAwaitingIdle, std::clamp(waited, kShortestIdlePoll, kLongestIdlePoll),
           LaneForLater(item));
}

void Assigner::AwaitFence(Item& item, const std::string& shard) {
  families_->OnHeldUp(item);
  if (!waits_.AwaitFence(item, shard)) GiveUp(item);
  context_.listener.OnRoom();
}

void Assigner::AwaitBudget(Item& item, const std::string& shard) {
  if (!waits_.AwaitBudget(item, shard)) return Finish(item);  // The next sweep finds it again.
  context_.listener.OnRoom();
}

void Assigner::Reread(Item& item) {
  writer_.Read(item, [this, &item, sent = context_.env.Now()](ObjectReply reply) {
    if (!reply.ok()) return OnError(item, reply);
    families_->OnRead(item.id(), reply.object, sent);
    // What the watch said meanwhile may be older, but then it has more to say.
    if (!queue_.CatchUp(item)) queue_.Learn(item, std::move(reply.object));
    queue_.Requeue(item);
  });
}

void Assigner::Review(Item& item) {
  if (foreign_labels_.Has(item.object()) &&
      membership_.MayBeRunning(std::string(ShardOf(context_.ring(), item.object())))) {
    return Finish(item);
  }
  writer_.ReadWhole(item, [this, &item](ObjectReply reply) {
    if (!reply.ok()) return OnError(item, reply);
    // Where nothing runs, no change can make the object busy, however often it is written.
    const std::string shard(ShardOf(context_.ring(), reply.object));
    if (queue_.Overtaken(item) && (item.stale() || membership_.MayBeRunning(shard) ||
                                   shard != ShardOf(context_.ring(), item.object()))) {
      return queue_.Requeue(item);
    }
    queue_.Learn(item, std::move(reply.object));
    const Decision decision = context_.DecideMain(item.id().resource, item.object());
    const bool running = membership_.MayBeRunning(decision.from);
    const Decision reviewed = context_.site().Review(decision, reply.whole, running);
    if (running && reviewed.reason == Reason::kForeignLabel) foreign_labels_.Add(item.object());
    Act(item, reviewed);
  });
}

void Assigner::Write(Item& item, const Decision& decision) {
  writer_.Patch(item, decision, [this, &item, decision](ObjectReply reply) {
    if (reply.outcome == ObjectReply::Outcome::kNotFound) return CheckGone(item, reply.status);
    if (!reply.ok()) return OnError(item, reply);
    OnWritten(item, decision, std::move(reply));
  });
}

void Assigner::OnWritten(Item& item, const Decision& decision, ObjectReply reply) {
  const ObjectId& id = item.id();
  item.conflicts = 0;
  item.failures = 0;
  item.failure = absl::OkStatus();
  item.failed_at = Instant::Past();
  retries_.Forget(id);
  if (decision.action == Action::kMove) {
    context_.listener.OnMoved(id.resource, decision.from, item.object(), reply.object);
  }
  const bool undone = !TookEffect(context_.ring(), decision, reply.object);
  fights_.NoteWrite(id, item.object(), decision, undone);
  if (undone) {
    // No watch shows a write that changed nothing.
    families_->OnChanged(id);
    if (!queue_.Overtaken(item)) queue_.Learn(item, std::move(reply.object));
    return queue_.Requeue(item);
  }
  item.without_shard_since = context_.env.Now();
  if (decision.action != Action::kDrain) drains_.End(id);
  families_->OnWritten(item, decision, reply.object, reply.asked);
  if (queue_.Overtaken(item)) {
    const bool acknowledged = drains_.Has(id) || IsBetweenShards(context_.ring(), item.object());
    return queue_.Requeue(item, acknowledged ? Lane::kHandover : item.lane());
  }

  // The ring may have changed while the write was on its way, and a sweep may have passed it.
  queue_.Refresh(item, std::move(reply.object));
  const Step next = families_->AfterWrite(item, decision);
  next.decision.writes() ? queue_.Requeue(item, Lane::kDrain) : Take(item, next);
}

// Admission answers a write with 404 too, as when the object's namespace is gone. A read tells.
void Assigner::CheckGone(Item& item, const absl::Status& status) {
  if (!queue_.Overtaken(item) && item.left_watch()) return Finish(item);
  queue_.MarkStale(item);
  if (item.conflicts++ > 0 || item.failures > 0) return OnFailure(item, status);
  queue_.Requeue(item);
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
  if (queue_.count(item.id().resource, state) >= kMaxShelved) {
    GiveUp(item);
    return context_.listener.OnDropped();
  }
  families_->OnHeldUp(item);
  queue_.Wait(item, state, delay, lane);
  context_.listener.OnRoom();
}

void Assigner::GiveUp(Item& item) {
  // The children go too: they would only bring their owner back.
  while (Item* child = families_->PopWaitingChild(item.id())) {
    Finish(*child);
    context_.listener.OnDropped();
  }
  Finish(item);
}

void Assigner::Finish(Item& item) {
  drains_.End(item.id());
  Erase(item);
}

void Assigner::Erase(Item& item) {
  const size_t resource = item.id().resource;
  const Lane lane = item.lane();
  const bool was_left_alone = item.polls_for() == ItemState::kLeftAlone;
  families_->OnLeaving(item);
  retries_.Forget(item.id());
  queue_.Erase(item);
  if (queue_.items().empty()) {
    families_->OnQueueEmpty();
    stalls_.OnQueueEmpty();
  }
  if (was_left_alone && queue_.count(resource, ItemState::kLeftAlone) == 0 &&
      more_left_alone_.erase(resource) > 0) {
    context_.listener.OnStraysWanted(resource);
  }
  if (HasRoom(resource, lane)) context_.listener.OnRoom();
}

}  // namespace sharder
