#include "sharder/control/sweeper.h"

#include <algorithm>

#include "sharder/protocol/decide.h"
#include "sharder/protocol/fence.h"

namespace sharder {
namespace {

constexpr absl::Duration kFirstRepeat = absl::Milliseconds(500);
constexpr absl::Duration kMaxRepeatAfterError = absl::Seconds(10);
constexpr absl::Duration kWorkPoll = absl::Milliseconds(100);
// Placement that never stays as it is must not put off the sweep for ever.
constexpr int kMaxQuietPeriods = 6;

bool HoldsOwners(const RingView& ring) {
  // A cordoned shard is placed only if all are cordoned.
  return ring.spec().paused ||
         (!ring.placed().empty() && ring.Find(ring.placed().front().name)->cordoned);
}

}  // namespace

Sweeper::Sweeper(Site& site, Assigner& assigner, Drains& drains, Followers& followers,
                 absl::Duration sync_period, std::function<void()> on_swept)
    : site_(site),
      assigner_(assigner),
      drains_(drains),
      followers_(followers),
      sync_period_(sync_period),
      on_swept_(std::move(on_swept)),
      backoff_(kFirstRepeat, sync_period),
      alarm_(site.env, [this] { OnAlarm(); }) {}

void Sweeper::Restart(absl::Duration quiet) {
  last_change_ = site_.env.Now();
  if (phase_ != Phase::kSettling) first_change_ = last_change_;
  Stop();
  phase_ = Phase::kSettling;
  backoff_.Reset();
  alarm_.RingAt(std::min(last_change_ + quiet, first_change_ + quiet * kMaxQuietPeriods));
}

void Sweeper::Stop() {
  phase_ = Phase::kStopped;
  feed_.reset();
  holders_.reset();
  alarm_.Cancel();
}

void Sweeper::NoteMisplaced() {
  if (clean()) alarm_.RingWithin(backoff_.Next(site_.env));
  found_ = true;
}

void Sweeper::Hurry() {
  found_ = true;
  hurried_ = true;
  backoff_.Reset();
  if (phase_ == Phase::kResting) alarm_.RingWithin(kWorkPoll);
}

void Sweeper::NoteProgress() {
  last_progress_ = site_.env.Now();
  found_ = true;
  backoff_.Reset();
  if (phase_ == Phase::kResting) alarm_.RingWithin(kFirstRepeat);
}

void Sweeper::Resume() {
  if (feed_ != nullptr) feed_->Resume();
}

void Sweeper::OnAlarm() {
  // A sweep in the middle of a rebalance would only find what is known already.
  const bool moving = assigner_.rebalancing() ||
                      (drains_.size() > 0 && site_.env.Now() < last_progress_ + kFirstRepeat);
  if (phase_ != Phase::kSettling && moving) return alarm_.RingAfter(kWorkPoll);
  if (phase_ == Phase::kWorking) return Rest();
  Begin();
}

void Sweeper::Begin() {
  // The drains that an earlier leader began count towards the budget before any new one.
  const bool count_drains = phase_ == Phase::kSettling && site_.ring().spec().max_concurrent_drains;
  phase_ = Phase::kListing;
  began_ = site_.env.Now();
  found_ = false;
  hurried_ = false;
  holders_so_far_.clear();
  steps_.clear();
  for (size_t resource = 0; resource < site_.active.size(); ++resource) {
    if (!site_.active[resource]) continue;
    const bool main = site_.IsMain(resource);
    if (main) steps_.push_back({resource});
    if (!main || count_drains) steps_.push_front({resource, /*only_draining=*/main});
  }
  ListNext();
}

void Sweeper::ListNext() {
  if (steps_.empty()) return End();
  const Step step = steps_.front();
  steps_.pop_front();
  Selector selector{{site_.OnShards(Requirement::Operator::kIn, site_.ring().available())}};
  if (step.only_draining) selector = selector.And({site_.ring().keys().drain});

  const auto on_object = [this, resource = step.resource, step](ObjectMeta object) {
    if (step.only_draining) {
      drains_.Begin(ObjectId::Of(resource, object), std::string(ShardOf(site_.ring(), object)));
    } else if (site_.IsMain(resource)) {
      OnMain(resource, std::move(object));
    } else {
      OnChild(resource, std::move(object));
    }
  };
  const auto on_done = [this](const absl::Status& status) {
    feed_.reset();
    if (status.ok()) return ListNext();
    site_.env.log().Warning(
        "A sweep failed",
        {{"ring", site_.ring().spec().name}, {"cluster", site_.cluster.name()}, {"error", status}});
    // A cluster that we cannot see must not hold the other clusters' budget.
    drains_.Clear();
    phase_ = Phase::kSettling;
    first_change_ = site_.env.Now();
    alarm_.RingAfter(
        std::max(std::min(backoff_.Next(site_.env), kMaxRepeatAfterError), RetryAfterOf(status)));
  };
  feed_ = std::make_unique<Feed>(site_, assigner_, step.resource,
                                 site_.MakeQuery(step.resource, selector), Lane::kDrain,
                                 Feed::Callbacks{.on_object = on_object, .on_done = on_done});
}

void Sweeper::OnChild(size_t resource, ObjectMeta child) {
  const bool at_home = ShardOf(site_.ring(), child) == site_.HomeOfChild(child);
  // While owners are held away from their home, a child that is at home may be apart from its own.
  if (at_home && !HoldsOwners(site_.ring())) return;
  const std::optional<ObjectId> owner = site_.OwnerOf(child);
  if (owner && followers_.Add(*owner, resource, child, site_.env.Now())) return;
  if (!at_home) assigner_.Offer(resource, std::move(child), Lane::kDrain);
}

void Sweeper::OnMain(size_t resource, ObjectMeta object) {
  const ObjectId id = ObjectId::Of(resource, object);
  const Decision decision = site_.DecideMain(resource, object);
  if (decision.action == Action::kDrain || decision.action == Action::kWait) {
    holders_so_far_.insert(decision.from);
    followers_.Confirm(id);
  } else {
    for (auto& [child_id, child] : followers_.Take(id)) {
      if (ShardOf(site_.ring(), child) == decision.from) continue;
      assigner_.Offer(child_id.resource, std::move(child), Lane::kDrain);
    }
  }
  if (decision.reason == Reason::kDraining) {
    found_ = true;
    drains_.Confirm(id, decision.from);
  }
  if (decision.writes()) assigner_.Offer(resource, std::move(object), Lane::kDrain);
}

void Sweeper::End() {
  for (auto& [id, child] : followers_.TakeUnconfirmed()) {
    assigner_.Offer(id.resource, std::move(child), Lane::kDrain);
  }
  drains_.EndUnconfirmed(began_, [this](const ObjectId& id) { return assigner_.Has(id); });
  holders_ = holders_so_far_;
  phase_ = Phase::kWorking;
  alarm_.RingSoon();
  on_swept_();
}

void Sweeper::Rest() {
  phase_ = Phase::kResting;
  found_ = found_ || drains_.size() > 0;
  if (hurried_) return alarm_.RingAfter(kWorkPoll);
  if (found_) {
    return alarm_.RingAt(
        std::min(site_.env.Now() + backoff_.Next(site_.env), drains_.NextOverdue()));
  }
  backoff_.Reset();
  // A write from before the change, ours or an earlier leader's, may have landed behind this sweep.
  const Instant all_landed = last_change_ + kWriteTimeout + absl::Seconds(1);
  if (began_ < all_landed) return alarm_.RingAt(all_landed);
  alarm_.RingAfter(RandomBetween(site_.env, sync_period_ * 0.9, sync_period_));
}

}  // namespace sharder
