#include "sharder/assign/find/finder.h"

#include <algorithm>
#include <utility>

#include "sharder/assign/find/queries.h"
#include "sharder/base/assert.h"

namespace sharder {
namespace {

constexpr absl::Duration kWatchProvenAfter = absl::Seconds(10);
constexpr absl::Duration kRestartAfterOverflow = absl::Milliseconds(100);
constexpr int kShortWatchesToReport = 4;

}  // namespace

Finder::Finder(const SiteContext& context, Assigner& assigner, size_t resource,
               const absl::Duration& stagger)
    : context_(context),
      assigner_(assigner),
      resource_(resource),
      stagger_(stagger),
      last_heard_(context.env.Now()),
      restart_(context.env, [this] { Restart(); }),
      watch_proven_(context.env, [this] { OnWatchProven(); }) {
  if (context.rules.follows_pins && context.site().IsMain(resource)) {
    pins_.emplace(context, assigner, resource);
  }
  Restart();
}

void Finder::Restart() {
  StopWatch(State::kListing);
  restart_.Cancel();
  strays_.reset();
  unlabelled_ = std::make_unique<PacedList>(
      context_, assigner_, resource_, MakeQuery(context_, resource_, {Unlabelled(context_.ring())}),
      backlog_lane(),
      PacedList::Callbacks{
          .on_begun = [this](const std::string& version) { OnListBegun(version); },
          .on_done = [this](const absl::Status& status) { OnListDone(unlabelled_, status); }});
}

// The objects with no label are the same as before, and to list them the API server would have to
// read all others too. So the watch goes on from where it is.
void Finder::FollowShards(bool some_left) {
  if (!watching()) return Restart();
  StartWatch(watch_->resource_version());
  if (some_left) ListStrays();
}

void Finder::ListStraysAgain() {
  if (watching()) ListStrays();
}

void Finder::ListNamespace(const std::string& ns) {
  if (!context_.site().api(resource_).namespaced) return;
  namespaces_to_list_.insert(ns);
  if (in_namespace_ == nullptr) ListNextNamespace();
}

void Finder::Resume() {
  for (PacedList* list : {unlabelled_.get(), strays_.get(), in_namespace_.get()}) {
    if (list != nullptr) list->Resume();
  }
  if (state_ == State::kOverflowed && assigner_.HasRoom(resource_, Lane::kNew) &&
      assigner_.HasRoom(resource_, Lane::kHandover)) {
    RestartWithin(kRestartAfterOverflow);
  }
}

void Finder::OnListBegun(const std::string& resource_version) {
  SHARDER_ASSERT(state_ == State::kListing);
  StartWatch(resource_version);
  ListStrays();
  const std::optional<absl::Status> before = std::exchange(list_status_, absl::OkStatus());
  if (before && !before->ok()) context_.listener.OnListRecovered();
  if (before != list_status_) context_.listener.OnProblemsChanged();
}

void Finder::StartWatch(std::string resource_version) {
  SHARDER_ASSERT(!context_.ring().available().empty());
  state_ = State::kWatching;
  watch_ = Watch::Start(
      context_.client, MakeQuery(context_, resource_, {OnNoLiveShard(context_.ring())}),
      std::move(resource_version),
      {.on_change = [this](Change change,
                           Object object) { OnChange(change, std::move(object.meta)); },
       .on_failure = [this](const absl::Status& status) { OnWatchFailure(status); }});
  watch_proven_.RingAfter(kWatchProvenAfter);
}

// This list is no older than the watch, so nothing falls between the two.
void Finder::ListStrays() {
  const RingView& ring = context_.ring();
  strays_ = std::make_unique<PacedList>(
      context_, assigner_, resource_,
      MakeQuery(context_, resource_, {HasLabel(ring.keys().shard), OnNoLiveShard(ring)}),
      context_.site().IsMain(resource_) ? Lane::kFailover : Lane::kFailoverChildren,
      PacedList::Callbacks{.on_done = [this](const absl::Status& status) {
        OnListDone(strays_, status);
        if (status.ok() && pins_) pins_->Start();
      }});
}

void Finder::ListNextNamespace() {
  if (namespaces_to_list_.empty()) return;
  Query query = MakeQuery(context_, resource_, {});
  query.ns = std::move(namespaces_to_list_.extract(namespaces_to_list_.begin()).value());
  const auto on_done = [this](const absl::Status& status) {
    OnListDone(in_namespace_, status);
    // After a failure the whole resource is listed again.
    if (!status.ok()) namespaces_to_list_.clear();
    ListNextNamespace();
  };
  in_namespace_ =
      std::make_unique<PacedList>(context_, assigner_, resource_, std::move(query), backlog_lane(),
                                  PacedList::Callbacks{.on_done = on_done});
}

void Finder::OnChange(Change change, ObjectMeta object) {
  if (change == Change::kRemoved) return assigner_.OnRemoved(ObjectId::Of(resource_, object));
  if (!context_.site().Concerns(resource_, object)) return;
  if (assigner_.OnUpdated(resource_, std::move(object))) return;
  context_.env.metrics().CountWatchRestart("overflow");
  StopWatch(State::kOverflowed);
}

void Finder::OnListDone(std::unique_ptr<PacedList>& list, const absl::Status& status) {
  list.reset();
  if (status.ok()) return;
  RestartAfter(status);
  // A list that was paused for too long has only lost its place.
  if (absl::IsOutOfRange(status)) return;
  // Objects that we cannot see must not keep a fence up.
  StopWatch(State::kBackingOff);
  unlabelled_.reset();
  strays_.reset();
  assigner_.Forget(resource_);
  list_status_ = status;
  context_.listener.OnProblemsChanged();
}

// The lists go on. So where we may list but not watch, objects are still labelled, only later.
void Finder::OnWatchFailure(const absl::Status& status) {
  RestartAfter(status);
  StopWatch(State::kBackingOff);
  if (++short_watches_ < kShortWatchesToReport) return;
  watch_status_ = status;
  context_.listener.OnProblemsChanged();
}

void Finder::OnWatchProven() {
  backoff_.Reset();
  short_watches_ = 0;
  if (!std::exchange(watch_status_, absl::OkStatus()).ok()) context_.listener.OnProblemsChanged();
}

void Finder::RestartAfter(const absl::Status& failure) {
  // The pins' watch has most likely failed too. It comes back once the lists have succeeded.
  if (pins_) pins_->Stop();
  RestartWithin(std::max(backoff_.Next(context_.env), RetryAfterOf(failure)) +
                RandomBetween(context_.env, absl::ZeroDuration(), stagger_));
  if (absl::IsPermissionDenied(failure) || absl::IsNotFound(failure)) {
    context_.listener.OnRefused(resource_);
  }
}

void Finder::StopWatch(State next) {
  SHARDER_ASSERT(watching() == (watch_ != nullptr));
  SHARDER_ASSERT(next != State::kBackingOff || restart_.pending());
  last_heard_ = last_heard();
  state_ = next;
  watch_.reset();
  watch_proven_.Cancel();
}

Lane Finder::backlog_lane() const {
  return context_.site().IsMain(resource_) ? Lane::kBacklog : Lane::kBacklogChildren;
}

}  // namespace sharder
