#include "sharder/assign/find/finder.h"

#include <algorithm>
#include <utility>

#include "sharder/assign/find/queries.h"
#include "sharder/base/assert.h"
#include "sharder/base/backoff.h"
#include "sharder/protocol/decide.h"
#include "sharder/status/hints.h"

namespace sharder {
namespace {

// Between lists for objects that the Assigner has refused or given up.
constexpr absl::Duration kRelistSpacing = absl::Seconds(1);
constexpr size_t kMaxHintsOfFinder = 50;

}  // namespace

Finder::Finder(const SiteContext& context, Assigner& assigner, size_t resource,
               const absl::Duration& stagger, absl::Duration sync_period)
    : context_(context),
      assigner_(assigner),
      resource_(resource),
      stagger_(stagger),
      sync_period_(sync_period),
      watch_(context.client,
             {.on_change = [this](Change change,
                                  Object object) { OnChange(change, std::move(object.meta)); },
              .on_list_needed = [this](const absl::Status& cause) { OnListNeeded(cause); },
              .on_status = [this] { OnStatus(watch_.reach()); }}),
      unlabelled_(context, assigner, resource, backlog_lane(), stagger, UnlabelledCallbacks()),
      strays_(context, assigner, resource, failover_lane(), stagger, StrayCallbacks()),
      in_namespace_(context, assigner, resource, backlog_lane(), stagger, NamespaceCallbacks()),
      backstop_(context, assigner, resource, backlog_lane(), stagger, BackstopCallbacks()),
      restart_(context.env, [this] { Restart(); }),
      backstop_due_(context.env, [this] {
        backstop_.Want();
        ScheduleBackstop();
      }) {
  if (context.rules.follows_pins && context.site().IsMain(resource)) {
    pins_.emplace(context, assigner, resource);
  }
  Restart();
}

RepeatedList::Callbacks Finder::UnlabelledCallbacks() {
  return {.query = [this] { return MakeQuery(context_, resource_, {Unlabelled(context_.ring())}); },
          // Until the watch's lanes have room, it goes on missing objects.
          .may_begin =
              [this] {
                return restarting_ || (assigner_.HasRoom(resource_, Lane::kNew) &&
                                       assigner_.HasRoom(resource_, Lane::kHandover));
              },
          .on_listed = [this](const ObjectMeta& object) { NoteHint(object); },
          .on_begun = [this](const std::string& version) { OnListBegun(version); },
          .on_status = [this](const absl::Status& status) { OnStatus(status); }};
}

RepeatedList::Callbacks Finder::StrayCallbacks() {
  return {.query =
              [this] {
                const RingView& ring = context_.ring();
                return MakeQuery(context_, resource_,
                                 {HasLabel(ring.keys().shard), OnNoLiveShard(ring)});
              },
          .may_begin = [this] { return assigner_.HasRoom(resource_, failover_lane()); },
          .on_complete =
              [this] {
                if (pins_) pins_->Start(stagger_);
              },
          .on_status = [this](const absl::Status& status) { OnStatus(status); }};
}

RepeatedList::Callbacks Finder::NamespaceCallbacks() {
  return {.query =
              [this] {
                if (!namespace_in_list_) {
                  SHARDER_ASSERT(!namespaces_to_list_.empty());
                  namespace_in_list_ =
                      namespaces_to_list_.extract(namespaces_to_list_.begin()).value();
                }
                Query query = MakeQuery(context_, resource_, {});
                query.ns = *namespace_in_list_;
                return query;
              },
          .on_complete =
              [this] {
                namespace_in_list_.reset();
                if (!namespaces_to_list_.empty()) in_namespace_.Want();
              },
          .on_status = [this](const absl::Status& status) { OnStatus(status); }};
}

RepeatedList::Callbacks Finder::BackstopCallbacks() {
  return {.query =
              [this] {
                version_before_backstop_ = watch_.resource_version();
                return WatchQuery();
              },
          // It does not wait for the failover lane, which may be full for long.
          .on_object =
              [this](ObjectMeta object) {
                const Lane lane = IsLabelled(object) ? failover_lane() : backlog_lane();
                if (lane == failover_lane() && !assigner_.HasRoom(resource_, lane)) {
                  return ListStraysAgain();
                }
                assigner_.Offer(resource_, std::move(object), lane);
              },
          .on_listed = [this](const ObjectMeta& object) { NoteHint(object); },
          .on_begun =
              [this](const std::string& version) {
                hints_.clear();
                if (!WentBack(version_before_backstop_, version)) return;
                lost_sight_ = true;
                restart_.RingSoon();
              },
          .on_status = [this](const absl::Status& status) { OnStatus(status); }};
}

void Finder::Restart() {
  restart_.Cancel();
  restarting_ = true;
  // While lists stand in for the watch, each must get to its last page.
  if (!watch_.status().ok() && !unlabelled_.done()) return unlabelled_.Want();
  unlabelled_.Restart();
}

// The objects with no label are the same as before, and to list them the API server would have to
// read all others too. So the watch goes on from where it is.
void Finder::FollowShards(bool some_left) {
  watch_.Reselect(WatchQuery());
  if (some_left) strays_.Want();
}

void Finder::ListStraysAgain() { strays_.Want(kRelistSpacing); }

void Finder::ListNamespace(const std::string& ns) {
  const SiteResource& resource = context_.site().resources[resource_];
  if (!resource.api.namespaced || !resource.Reaches(ns)) return;
  namespaces_to_list_.insert(ns);
  in_namespace_.Want();
}

void Finder::Resume() {
  for (RepeatedList* list : lists()) list->Resume();
}

void Finder::OnListBegun(const std::string& resource_version) {
  hints_.clear();
  if (std::exchange(restarting_, false)) {
    watch_.set_stagger(stagger_);
    watch_.Start(WatchQuery(), resource_version);
    // That list will be no older than the watch, so nothing falls between the two.
    strays_.Want();
    ScheduleBackstop();
  }
  if (std::exchange(lost_sight_, false)) context_.listener.OnListRecovered();
  list_status_.emplace();
  UpdateStatus();
}

void Finder::OnChange(Change change, ObjectMeta object) {
  NoteHint(object, /*removed=*/change != Change::kUpdated);
  if (change != Change::kUpdated) {
    const ObjectId id = ObjectId::Of(resource_, object);
    if (change == Change::kFilteredOut) {
      // What a sweep has queued was never on the watch, and so has not left it.
      const auto& items = assigner_.queue().items();
      const auto item = items.find(id);
      const RingView& ring = context_.ring();
      if (item != items.end() && ring.IsAvailable(ShardOf(ring, item->second.object()))) return;
    }
    return assigner_.OnRemoved(id);
  }
  if (!context_.site().Concerns(resource_, object)) return;
  RepeatedList& list = IsLabelled(object) ? strays_ : unlabelled_;
  if (assigner_.OnUpdated(resource_, std::move(object))) return;
  // Its lane is full. The watch goes on for the other lanes, and a list makes up for this one.
  if (!list.wanted()) context_.env.metrics().CountWatchRestart("overflow");
  list.Want(kRelistSpacing);
}

void Finder::NoteHint(const ObjectMeta& object, bool removed) {
  if (context_.site().IsMain(resource_) || (hints_.empty() && object.other_owners.empty())) return;
  const ObjectId id = ObjectId::Of(resource_, object);
  std::optional<Problem> hint;
  if (!removed) hint = HintAboutObject(context_.site(), resource_, object);
  if (!hint) {
    if (hints_.erase(id) > 0) context_.listener.OnProblemsChanged();
  } else if (hints_.size() < kMaxHintsOfFinder && hints_.insert_or_assign(id, *hint).second) {
    context_.listener.OnProblemsChanged();
  }
}

// The lists go on. So where we may list but not watch, objects are still labelled, only later.
void Finder::OnListNeeded(const absl::Status& cause) {
  Env& env = context_.env;
  const Backoff backoff(absl::Milliseconds(200), absl::Seconds(8));
  const absl::Duration delay =
      std::max(backoff.Delay(env, watch_.lists_needed() - 1), RetryAfterOf(cause));
  RestartWithin(RandomBetween(env, delay, delay + stagger_));
  if (absl::IsDataLoss(cause)) lost_sight_ = true;
  if (absl::IsPermissionDenied(cause) || absl::IsNotFound(cause)) {
    context_.listener.OnRefused(resource_);
  }
  UpdateStatus();
}

// Early enough for its objects to be written within the period, and at random to spread a fleet.
void Finder::ScheduleBackstop() {
  backstop_due_.RingAfter(RandomBetween(context_.env, sync_period_ * 0.75, sync_period_ * 0.95));
}

// From the watch, or from any of the lists.
void Finder::OnStatus(const absl::Status& status) {
  if (!status.ok() && !watching()) LetGo();
  UpdateStatus();
}

void Finder::UpdateStatus() {
  absl::Status status = watch_.reach();
  for (const RepeatedList* list : lists()) status.Update(list->status());
  if (list_status_ || !status.ok()) list_status_ = status;
  context_.listener.OnProblemsChanged();
}

// Objects that we cannot see must not keep a fence up.
void Finder::LetGo() {
  lost_sight_ = true;
  const auto& items = assigner_.queue().items();
  const auto is_ours = [this](const auto& item) { return item.first.resource == resource_; };
  if (std::none_of(items.begin(), items.end(), is_ours)) return;
  assigner_.Forget(resource_);
  unlabelled_.Want(kRelistSpacing);
  strays_.Want(kRelistSpacing);
}

Query Finder::WatchQuery() const {
  SHARDER_ASSERT(!context_.ring().available().empty());
  return MakeQuery(context_, resource_, {OnNoLiveShard(context_.ring())});
}

bool Finder::IsLabelled(const ObjectMeta& object) const {
  return !ShardOf(context_.ring(), object).empty();
}

}  // namespace sharder
