#include "sharder/control/finder.h"

#include <algorithm>

#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

using Op = Requirement::Operator;

constexpr absl::Duration kWatchProvenAfter = absl::Seconds(10);
constexpr int kShortWatchesToReport = 4;

}  // namespace

Finder::Finder(Site& site, Assigner& assigner, size_t resource, Callbacks callbacks)
    : site_(site),
      assigner_(assigner),
      resource_(resource),
      callbacks_(std::move(callbacks)),
      last_heard_(site.env.Now()),
      restart_(site.env, [this] { Restart(); }),
      watch_proven_(site.env, [this] {
        backoff_.Reset();
        short_watches_ = 0;
        if (!std::exchange(watch_error_, absl::OkStatus()).ok()) callbacks_.on_status();
      }) {
  Restart();
}

Finder::~Finder() { ForgetPins(); }

void Finder::Restart() {
  StopWatch();
  restart_.Cancel();
  outrun_ = false;
  strays_.reset();
  unlabelled_ = std::make_unique<Feed>(
      site_, assigner_, resource_,
      site_.MakeQuery(resource_, {{site_.OnShards(Op::kDoesNotExist)}}),
      site_.IsMain(resource_) ? Lane::kBacklog : Lane::kBacklogChildren,
      Feed::Callbacks{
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

void Finder::ListNamespace(const std::string& ns) {
  if (!site_.apis[resource_].namespaced) return;
  namespaces_to_list_.insert(ns);
  if (in_namespace_ == nullptr) ListNextNamespace();
}

void Finder::Resume() {
  for (Feed* feed : {unlabelled_.get(), strays_.get(), in_namespace_.get()}) {
    if (feed != nullptr) feed->Resume();
  }
  if (outrun_ && assigner_.HasRoom(Lane::kNew) && assigner_.HasRoom(Lane::kHandover)) {
    RestartWithin(absl::Milliseconds(100));
  }
}

void Finder::OnListBegun(const std::string& resource_version) {
  StartWatch(resource_version);
  ListStrays();
  const bool recovered = !std::exchange(list_error_, absl::OkStatus()).ok();
  if (!std::exchange(tried_, true) || recovered) callbacks_.on_status();
}

Requirement Finder::NoLiveShard() const {
  return site_.OnShards(Op::kNotIn, site_.ring().available());
}

void Finder::StartWatch(std::string resource_version) {
  watch_ = Watch::Start(
      *site_.cluster.client, site_.MakeQuery(resource_, {{NoLiveShard()}}),
      std::move(resource_version),
      {.on_change = [this](Change change,
                           Object object) { OnChange(change, std::move(object.meta)); },
       .on_failure = [this](const absl::Status& status) { OnWatchFailure(status); }});
  watch_proven_.RingAfter(kWatchProvenAfter);
}

// This list is no older than the watch, so nothing falls between the two.
void Finder::ListStrays() {
  strays_ = std::make_unique<Feed>(
      site_, assigner_, resource_,
      site_.MakeQuery(resource_, {{site_.OnShards(Op::kExists), NoLiveShard()}}),
      site_.IsMain(resource_) ? Lane::kFailover : Lane::kFailoverChildren,
      Feed::Callbacks{.on_done = [this](const absl::Status& status) {
        OnListDone(strays_, status);
        if (status.ok() && pins_ == nullptr) WatchPins();
      }});
}

void Finder::OnChange(Change change, ObjectMeta object) {
  if (change == Change::kRemoved) return assigner_.OnRemoved(ObjectId::Of(resource_, object));
  if (!site_.Concerns(resource_, object) || assigner_.OnUpdated(resource_, std::move(object))) {
    return;
  }
  site_.env.metrics().CountWatchRestart("overflow");
  StopWatch();
  outrun_ = true;
}

void Finder::OnListDone(std::unique_ptr<Feed>& feed, const absl::Status& status) {
  feed.reset();
  if (status.ok()) return;
  RestartAfter(status);
  // A list that was paused for too long has only lost its place.
  if (absl::IsOutOfRange(status)) return;
  // Objects that we cannot see must not keep a fence up.
  StopWatch();
  unlabelled_.reset();
  strays_.reset();
  assigner_.Forget(resource_);
  tried_ = true;
  list_error_ = status;
  callbacks_.on_failure(status);
  callbacks_.on_status();
}

// The lists go on. So where we may list but not watch, objects are still labelled, only later.
void Finder::OnWatchFailure(const absl::Status& status) {
  StopWatch();
  RestartAfter(status);
  callbacks_.on_failure(status);
  if (++short_watches_ < kShortWatchesToReport) return;
  watch_error_ = status;
  callbacks_.on_status();
}

// The pins' watch has most likely failed too. It comes back once the lists have succeeded.
void Finder::RestartAfter(const absl::Status& failure) {
  if (ForgetPins()) callbacks_.on_pin();
  RestartWithin(std::max(backoff_.Next(site_.env), RetryAfterOf(failure)) +
                RandomBetween(site_.env, absl::ZeroDuration(), site_.stagger));
}

// Returns whether there were any.
bool Finder::ForgetPins() {
  pins_.reset();
  const auto is_ours = [this](const auto& pin) { return pin.first.resource == resource_; };
  return std::erase_if(site_.pins, is_ours) > 0;
}

void Finder::StopWatch() {
  last_heard_ = last_heard();
  watch_.reset();
  watch_proven_.Cancel();
}

void Finder::ListNextNamespace() {
  if (namespaces_to_list_.empty()) return;
  Query query = site_.MakeQuery(resource_, {});
  query.ns = std::move(namespaces_to_list_.extract(namespaces_to_list_.begin()).value());
  in_namespace_ =
      std::make_unique<Feed>(site_, assigner_, resource_, std::move(query),
                             site_.IsMain(resource_) ? Lane::kBacklog : Lane::kBacklogChildren,
                             Feed::Callbacks{.on_done = [this](const absl::Status& status) {
                               OnListDone(in_namespace_, status);
                               // After a failure the whole resource is listed again.
                               if (!status.ok()) namespaces_to_list_.clear();
                               ListNextNamespace();
                             }});
}

// A selector cannot say "or", so pinned objects need a watch of their own.
void Finder::WatchPins() {
  if (!site_.IsMain(resource_) || site_.delegate) return;
  pins_ = Reflector::Start(
      *site_.cluster.client, site_.MakeQuery(resource_, {{{site_.ring().keys().pin, Op::kExists}}}),
      {.on_update = [this](const Object& object) { OnPin(object.meta, /*removed=*/false); },
       .on_remove =
           [this](const std::string& ns, const std::string& name) {
             OnPin({.ns = ns, .name = name}, /*removed=*/true);
           }});
}

void Finder::OnPin(ObjectMeta object, bool removed) {
  const ObjectId id = ObjectId::Of(resource_, object);
  if (removed) {
    site_.pins.erase(id);
  } else {
    const std::string pin(PinOf(site_.ring(), object));
    if (std::exchange(site_.pins[id], pin) == pin) return;
  }
  callbacks_.on_pin();
  // The sweep would find it too, but may be busy for long.
  if (!removed && pins_->synced() && assigner_.HasRoom(Lane::kHandover)) {
    assigner_.Offer(resource_, std::move(object), Lane::kHandover);
  }
}

}  // namespace sharder
