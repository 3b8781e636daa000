#include "sharder/assign/find/sweeper.h"

#include <algorithm>
#include <utility>

#include "sharder/assign/find/queries.h"
#include "sharder/protocol/decide.h"
#include "sharder/protocol/fence.h"

namespace sharder {
namespace {

constexpr absl::Duration kFirstRepeat = absl::Milliseconds(500);
constexpr absl::Duration kMaxRepeatAfterError = absl::Seconds(10);
constexpr absl::Duration kWorkPoll = absl::Milliseconds(100);
// Placement that never stays as it is must not put off the sweep for ever.
constexpr int kMaxQuietPeriods = 6;

}  // namespace

Sweeper::Sweeper(const SiteContext& context, Assigner& assigner, absl::Duration sync_period)
    : context_(context),
      assigner_(assigner),
      drains_(assigner.drains()),
      sync_period_(sync_period),
      backoff_(kFirstRepeat, sync_period),
      alarm_(context.env, [this] { OnAlarm(); }) {}

void Sweeper::Restart(std::vector<size_t> resources, absl::Duration quiet) {
  resources_ = std::move(resources);
  last_change_ = context_.env.Now();
  if (phase_ != Phase::kSettling) first_change_ = last_change_;
  Stop();
  phase_ = Phase::kSettling;
  backoff_.Reset();
  alarm_.RingAt(std::min(last_change_ + quiet, first_change_ + quiet * kMaxQuietPeriods));
}

void Sweeper::Stop() {
  phase_ = Phase::kStopped;
  list_.reset();
  holders_.reset();
  alarm_.Cancel();
}

void Sweeper::NoteMisplaced() {
  if (clean()) alarm_.RingWithin(backoff_.Next(context_.env));
  found_ = true;
}

void Sweeper::Hurry() {
  found_ = true;
  hurried_ = true;
  backoff_.Reset();
  if (phase_ == Phase::kResting) alarm_.RingWithin(kWorkPoll);
}

void Sweeper::NoteProgress() {
  last_progress_ = context_.env.Now();
  found_ = true;
  backoff_.Reset();
  if (phase_ == Phase::kResting) alarm_.RingWithin(kFirstRepeat);
}

void Sweeper::Resume() {
  if (list_ != nullptr) list_->Resume();
}

void Sweeper::OnAlarm() {
  // A sweep in the middle of a rebalance would only find what is known already.
  const WorkQueue& queue = assigner_.queue();
  const bool moving = queue.load(Lane::kDrain) + queue.load(Lane::kHandover) > 0 ||
                      (drains_.size() > 0 && context_.env.Now() < last_progress_ + kFirstRepeat);
  if (phase_ != Phase::kSettling && moving) return alarm_.RingAfter(kWorkPoll);
  if (phase_ == Phase::kWorking) return Rest();
  Begin();
}

void Sweeper::Begin() {
  // The drains that an earlier leader began count towards the budget before any new one.
  const bool count_drains =
      phase_ == Phase::kSettling && context_.ring().spec().max_concurrent_drains;
  phase_ = Phase::kListing;
  began_ = context_.env.Now();
  found_ = false;
  hurried_ = false;
  holders_so_far_.clear();
  steps_.clear();
  for (const size_t resource : resources_) {
    const bool main = context_.site().IsMain(resource);
    if (main) steps_.push_back({resource});
    if (!main || count_drains) steps_.push_front({resource, /*only_draining=*/main});
  }
  ListNext();
}

void Sweeper::ListNext() {
  if (steps_.empty()) return End();
  const Step step = steps_.front();
  steps_.pop_front();
  std::vector<Requirement> requirements = {OnLiveShard(context_.ring())};
  if (step.only_draining) requirements.push_back(HasLabel(context_.ring().keys().drain));
  list_ = std::make_unique<PacedList>(
      context_, assigner_, step.resource, MakeQuery(context_, step.resource, requirements),
      Lane::kDrain,
      PacedList::Callbacks{
          .on_object = [this, step](ObjectMeta object) { OnObject(step, std::move(object)); },
          .on_done =
              [this](const absl::Status& status) {
                list_.reset();
                status.ok() ? ListNext() : OnFailure(status);
              }});
}

void Sweeper::OnObject(Step step, ObjectMeta object) {
  if (!context_.site().IsMain(step.resource)) {
    return assigner_.families().OnChildSwept(step.resource, std::move(object));
  }
  const ObjectId id = ObjectId::Of(step.resource, object);
  if (step.only_draining) return drains_.Begin(id, std::string(ShardOf(context_.ring(), object)));

  const Decision decision = context_.DecideMain(step.resource, object);
  if (decision.awaits_handover()) holders_so_far_.insert(decision.from);
  assigner_.families().OnOwnerSwept(id, decision);
  if (decision.reason == Reason::kDraining) {
    found_ = true;
    drains_.Confirm(id, decision.from);
  }
  if (decision.writes()) assigner_.Offer(step.resource, std::move(object), Lane::kDrain);
}

void Sweeper::OnFailure(const absl::Status& status) {
  context_.env.log().Warning("A sweep failed", {{"ring", context_.ring().spec().name},
                                                {"cluster", context_.site().cluster},
                                                {"error", status}});
  // A cluster that we cannot see must not hold the other clusters' budget.
  drains_.Clear();
  phase_ = Phase::kSettling;
  first_change_ = context_.env.Now();
  alarm_.RingAfter(
      std::max(std::min(backoff_.Next(context_.env), kMaxRepeatAfterError), RetryAfterOf(status)));
}

void Sweeper::End() {
  assigner_.families().OnSweepEnd();
  drains_.EndUnconfirmed(began_, assigner_.queue());
  holders_ = holders_so_far_;
  phase_ = Phase::kWorking;
  alarm_.RingSoon();
  context_.listener.OnSwept();
}

void Sweeper::Rest() {
  phase_ = Phase::kResting;
  found_ = found_ || drains_.size() > 0;
  if (hurried_) return alarm_.RingAfter(kWorkPoll);
  if (found_) {
    return alarm_.RingAt(
        std::min(context_.env.Now() + backoff_.Next(context_.env), drains_.NextOverdue()));
  }
  backoff_.Reset();
  // A write from before the change, ours or an earlier leader's, may have landed behind this sweep.
  const Instant all_landed = last_change_ + kWriteTimeout + absl::Seconds(1);
  if (began_ < all_landed) return alarm_.RingAt(all_landed);
  alarm_.RingAfter(RandomBetween(context_.env, sync_period_ * 0.9, sync_period_));
}

}  // namespace sharder
