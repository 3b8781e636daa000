#include "sharder/assign/find/shard_counter.h"

#include <utility>

#include "sharder/assign/find/queries.h"
#include "sharder/base/text.h"
#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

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
           .on_list_needed = [this](const absl::Status&) { OnListNeeded(); },
           .on_status = [] {}}) {}

void ShardCounter::OnListAsked() {
  next_.reset();
  asked_.emplace();
  version_when_asked_ = watch_.resource_version();
}

void ShardCounter::OnListBegun(const std::string& version) {
  if (!asked_) return;
  if (watching() && WentBack(version_when_asked_, version)) {
    watch_.Stop();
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
  if (watching()) return;
  watch_.set_stagger(stagger_);
  watch_.Start(MakeQuery(context_, resource_, {HasLabel(context_.ring().keys().shard)}),
               current_->version);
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

// A new watch would show again what a list under way has taken from this one.
void ShardCounter::OnListNeeded() {
  asked_.reset();
  next_.reset();
  if (watch_.status().ok()) context_.listener.OnMisplaced();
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
