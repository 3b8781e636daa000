#include "sharder/assign/find/shard_counter.h"

#include <algorithm>
#include <utility>

#include "sharder/assign/find/queries.h"
#include "sharder/base/backoff.h"
#include "sharder/base/text.h"
#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

constexpr absl::Duration kResumeCountingAfter = absl::Seconds(5);
// A watch with this many changes in a second is busy. With more still, it may be catching up.
constexpr int kBusyFrom = 50;
constexpr int kBusyTo = 500;
constexpr absl::Duration kCountingPause = absl::Seconds(10);
constexpr size_t kMaxStepsBeforeList = 4'000;
// Anyone who can label an object can make up a shard's name.
constexpr size_t kMaxMadeUpShards = 100;

bool NamesNextShard(const RingView& ring, const ObjectMeta& object) {
  return FindLabel(object.labels, ring.keys().next) != nullptr;
}

}  // namespace

ShardCounter::ShardCounter(const SiteContext& context, Assigner& assigner, size_t resource,
                           const absl::Duration& stagger)
    : context_(context),
      assigner_(assigner),
      resource_(resource),
      stagger_(stagger),
      watch_(
          context.client,
          {.on_change = [this](Change change, const Object& object) { OnChange(change, object); },
           .on_list_needed = [this](const absl::Status& cause) { OnListNeeded(cause); },
           .on_status = [] {}}),
      resume_(context.env, [this] { StartWatch(watch_.resource_version()); }),
      recount_(context.env, [this] { context_.listener.OnSweepWanted(); }),
      check_pace_(context.env, [this] { PauseIfBusy(); }) {}

void ShardCounter::OnListAsked() {
  next_.reset();
  asked_.emplace();
  version_when_asked_ = watch_.resource_version();
}

void ShardCounter::OnListBegun(const std::string& version) {
  if (!asked_) return;
  if (watching() && WentBack(version_when_asked_, version)) {
    watch_.Stop();
    paused_ = false;
    resume_.Cancel();
    asked_->clear();
  }
  if (!watching()) handing_over_.clear();
  next_ = {.version = version};
  for (const Step& step : *asked_) Apply(step, *next_);
  asked_.reset();
}

void ShardCounter::OnListed(const ObjectMeta& object) {
  const RingView& ring = context_.ring();
  // A list of owners may show more than the watch does.
  const bool selected =
      !context_.site().IsMain(resource_) || ring.spec().object_selector.Matches(object.labels);
  if (!next_ || !selected) return;
  Add(ShardOf(ring, object), 1, next_->counts);
  if (!watching()) NoteNextShard(object);
}

void ShardCounter::OnListComplete() {
  if (!next_) return;
  current_ = std::exchange(next_, std::nullopt);
  if (!watching()) StartWatch(current_->version);
}

void ShardCounter::StartWatch(std::string version) {
  paused_ = false;
  resume_.Cancel();
  recount_.Cancel();
  watch_.set_stagger(stagger_);
  watch_.Start(MakeQuery(context_, resource_, {HasLabel(context_.ring().keys().shard)}),
               std::move(version));
}

void ShardCounter::OnMoved(const std::string& from, const ObjectMeta& before,
                           const ObjectMeta& object) {
  const std::string to(ShardOf(context_.ring(), object));
  if (to.empty() || to == from || NamesNextShard(context_.ring(), before)) return;
  Take({object.resource_version, from, -1});
  Take({object.resource_version, to, 1});
  // Someone else has put it there.
  if (!current_) return;
  const auto left = current_->counts.find(from);
  if (left != current_->counts.end() && left->second < 0) context_.listener.OnMisplaced();
}

void ShardCounter::OnChange(Change change, const Object& object) {
  ++recent_changes_;
  check_pace_.RingWithin(absl::Seconds(1));
  if (change == Change::kFilteredOut) return;
  const ObjectMeta& meta = object.meta;
  const std::string shard(ShardOf(context_.ring(), meta));
  const auto before = handing_over_.extract(Fingerprint(meta.uid));
  if (change == Change::kRemoved) return Take({meta.resource_version, shard, -1});

  NoteNextShard(meta);
  if (object.added) return Take({meta.resource_version, shard, 1});
  if (before) {
    Take({meta.resource_version, before.mapped(), -1});
    Take({meta.resource_version, shard, 1});
  } else if (WasTakenFromHome(meta)) {
    context_.listener.OnMisplaced();
  }
}

// Changes cost the API server and us far less in a batch than one by one, and delay no shard's
// watch.
void ShardCounter::PauseIfBusy() {
  const int changes = std::exchange(recent_changes_, 0);
  if (changes < kBusyFrom || changes > kBusyTo || !watching()) return;
  watch_.Stop();
  paused_ = true;
  resume_.RingAfter(kCountingPause);
}

void ShardCounter::OnListNeeded(const absl::Status& cause) {
  // A new watch would show again what a list under way has taken from this one.
  asked_.reset();
  next_.reset();
  Env& env = context_.env;
  const int code = HttpCodeOf(cause);
  // One that was only refused has lost nothing.
  if (code != 0 && code != 410 && !absl::IsDataLoss(cause)) {
    return resume_.RingAfter(std::max(kResumeCountingAfter, RetryAfterOf(cause)));
  }
  const absl::Duration delay =
      Backoff(absl::Seconds(1), absl::Minutes(2)).Delay(env, watch_.lists_needed() - 1);
  recount_.RingAfter(RandomBetween(env, delay, delay + stagger_));
}

// Whether an owner is on the wrong live shard, and we are not about to change that.
bool ShardCounter::WasTakenFromHome(const ObjectMeta& object) const {
  const Site& site = context_.site();
  if (!site.IsMain(resource_) || site.ControllerOf(resource_, object)) return false;
  const Decision decision = context_.DecideMain(resource_, object);
  const ObjectId id = ObjectId::Of(resource_, object);
  return decision.action == Action::kDrain && decision.reason == Reason::kRebalance &&
         !assigner_.queue().items().contains(id) && !assigner_.drains().Has(id) &&
         !assigner_.families().pins().contains(id);
}

void ShardCounter::NoteNextShard(const ObjectMeta& object) {
  const absl::string_view shard = ShardOf(context_.ring(), object);
  if (shard.empty() || !NamesNextShard(context_.ring(), object)) return;
  handing_over_[Fingerprint(object.uid)] = std::string(shard);
}

void ShardCounter::Take(Step step) {
  if (current_) Apply(step, *current_);
  if (next_) Apply(step, *next_);
  if (!asked_) return;
  if (asked_->size() == kMaxStepsBeforeList) asked_->pop_front();
  asked_->push_back(std::move(step));
}

void ShardCounter::Apply(const Step& step, Count& count) const {
  if (step.version == count.version || WentBack(count.version, step.version)) return;
  Add(step.shard, step.change, count.counts);
}

void ShardCounter::Add(absl::string_view shard, int change, ShardCounts& counts) const {
  const RingView& ring = context_.ring();
  auto entry = counts.find(shard);
  if (entry == counts.end()) {
    const bool room = counts.size() < ring.shards().size() + kMaxMadeUpShards;
    if (shard.empty() || (!room && ring.Find(shard) == nullptr)) return;
    entry = counts.emplace(shard, 0).first;
  }
  entry->second += change;
  if (entry->second == 0) counts.erase(entry);
}

}  // namespace sharder
