#include "sharder/assign/find/sweeper.h"

#include <algorithm>
#include <utility>

#include "sharder/assign/queue/listed_object.h"
#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

constexpr absl::Duration kFirstFollowUp = absl::Milliseconds(500);
constexpr absl::Duration kGatherTime = absl::Milliseconds(100);
constexpr absl::Duration kWorkPoll = absl::Seconds(1);
// Nearly all writes have landed by then. The periodic sweep finds the others.
constexpr absl::Duration kWritesLandWithin = absl::Seconds(6);
// Placement that never stays as it is must not put off the sweep for ever.
constexpr int kMaxQuietPeriods = 6;

}  // namespace

Sweeper::Sweeper(const SiteContext& context, Assigner& assigner, const absl::Duration& stagger,
                 absl::Duration sync_period)
    : context_(context),
      assigner_(assigner),
      sync_period_(sync_period),
      backoff_(kFirstFollowUp, sync_period),
      backlog_(context, assigner),
      lists_(context, assigner, backlog_, stagger, [this] { alarm_.RingSoon(); }),
      alarm_(context.env, [this] { Advance(); }),
      check_drains_(context.env, [this] { CheckDrains(); }) {}

void Sweeper::Restart(absl::Duration quiet) {
  last_change_ = context_.env.Now();
  if (after_change_ == Instant::Future()) first_change_ = last_change_;
  after_change_ = std::min(last_change_ + quiet, first_change_ + quiet * kMaxQuietPeriods);
  follow_ups_ = 0;
  lists_.Outdate();
  backlog_.Clear();
  assigner_.families().OnPlacementChanged();
  assigner_.families().SetOwnersAtHome(false);
  context_.listener.OnHomesChanged();
  holders_.reset();
  alarm_.RingSoon();
}

void Sweeper::Hurry() {
  hurried_ = std::min(hurried_, context_.env.Now() + kGatherTime);
  alarm_.RingBy(hurried_);
}

void Sweeper::NoteMisplaced() {
  if (!std::exchange(found_, true)) alarm_.RingWithin(kGatherTime);
}

void Sweeper::NoteDrainsChanged() {
  alarm_.RingWithin(kGatherTime);
  check_drains_.RingWithin(kWorkPoll);
}

void Sweeper::Resume() {
  backlog_.Resume();
  lists_.Resume();
  if (found_) alarm_.RingWithin(kGatherTime);
}

bool Sweeper::clean() const {
  return phase_ == Phase::kResting && !found_ && backlog_.empty() &&
         std::min(after_change_, hurried_) == Instant::Future() &&
         !context_.ring().available().empty();
}

bool Sweeper::MayHaveObjects(const std::string& shard) const {
  const auto& items = assigner_.queue().items();
  return lists_.SawObjectsOn(shard) ||
         std::any_of(items.begin(), items.end(), [&](const auto& item) {
           return ShardOf(context_.ring(), item.second.object()) == shard;
         });
}

void Sweeper::Advance() {
  if (context_.ring().available().empty()) return;
  const bool ended = phase_ != Phase::kResting && !lists_.under_way() &&
                     (phase_ == Phase::kListing || lists_.complete());
  if (ended) NoteEnd();
  std::optional<std::set<std::string>> holders = FindHolders();
  if (std::exchange(holders_, holders) != holders || ended) context_.listener.OnSwept();
  if (holders_ && !holders_->empty()) alarm_.RingWithin(kWorkPoll);
  if (lists_.under_way()) return;

  const Instant now = context_.env.Now();
  const Instant due = std::min({after_change_, hurried_, periodic_});
  if (due <= now) return Begin();
  alarm_.RingBy(due);
  // The sweep that a change is waiting for will do as a follow-up.
  if (after_change_ < Instant::Future()) return;
  if (NextFollowUp() > now) return alarm_.RingBy(NextFollowUp());
  // In the middle of a rebalance, it would only find what is known already.
  if (Busy()) return alarm_.RingWithin(kWorkPoll);
  ++follow_ups_;
  Begin();
}

void Sweeper::NoteEnd() {
  const Instant now = context_.env.Now();
  phase_ = lists_.complete() ? Phase::kResting : Phase::kStalled;
  assigner_.families().SetOwnersAtHome(lists_.complete() && lists_.SawAllAtHome() &&
                                       began_ >= last_change_ + kWritesLandWithin);
  assigner_.families().OnSweepEnd();
  context_.listener.OnHomesChanged();
  follow_up_ = now + backoff_.Delay(context_.env, follow_ups_);
  // What went wrong just behind this sweep must be found by the end of one that takes as long.
  const absl::Duration period =
      RandomBetween(context_.env, sync_period_ * 0.85, sync_period_ * 0.95);
  periodic_ = std::max(began_ + period - (now - began_), now + sync_period_ / 10);
}

Instant Sweeper::NextFollowUp() const {
  // A write from before the change, ours or an earlier leader's, may have landed behind the sweep.
  const Instant all_landed = last_change_ + kWritesLandWithin;
  return std::min(found_ ? follow_up_ : Instant::Future(),
                  began_ < all_landed ? all_landed : Instant::Future());
}

bool Sweeper::Busy() const {
  const WorkQueue& queue = assigner_.queue();
  return !backlog_.empty() || assigner_.drains().size() > 0 || assigner_.families().moving() ||
         queue.load(Lane::kDrain) + queue.load(Lane::kHandover) > 0 ||
         queue.count(ItemState::kAwaitingBudget) + queue.count(ItemState::kAwaitingIdle) > 0;
}

void Sweeper::Begin() {
  phase_ = Phase::kListing;
  began_ = context_.env.Now();
  if (!std::exchange(found_, false)) follow_ups_ = 0;
  after_change_ = hurried_ = periodic_ = Instant::Future();
  lists_.Begin();
}

// No watch shows that a drained object was deleted, or is still waiting. So each is read.
void Sweeper::CheckDrains() {
  Drains& drains = assigner_.drains();
  const Drains::Checks checks = drains.TakeChecks(assigner_.queue());
  for (const auto& [id, shard] : checks.due) {
    assigner_.Offer(id.resource, UnreadObject(context_.ring(), id, shard), Lane::kHandover);
  }
  if (checks.failing) Hurry();
  if (drains.size() > 0) check_drains_.RingWithin(kWorkPoll);
}

std::optional<std::set<std::string>> Sweeper::FindHolders() const {
  if (context_.ring().spec().partition_by != PartitionBy::kCluster || began_ == Instant::Past()) {
    return std::nullopt;
  }
  std::optional<std::set<std::string>> holders = lists_.ShardsLeftForLater();
  if (!holders) return std::nullopt;
  holders->merge(assigner_.drains().Shards());
  for (const auto& [shard, owners] : backlog_.by_shard()) holders->insert(shard);
  for (const auto& [id, item] : assigner_.queue().items()) {
    if (!context_.site().IsMain(id.resource)) continue;
    const Decision decision = context_.DecideMain(id.resource, item.object());
    if (decision.awaits_handover()) holders->insert(decision.from);
  }
  std::erase_if(*holders,
                [this](const auto& shard) { return !context_.ring().IsAvailable(shard); });
  return holders;
}

}  // namespace sharder
