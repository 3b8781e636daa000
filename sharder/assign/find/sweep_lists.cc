#include "sharder/assign/find/sweep_lists.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "sharder/assign/find/queries.h"
#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

// For how long the rest of a sweep waits for a list that shows nothing.
constexpr absl::Duration kMaxListSilence = absl::Seconds(5);
// A shorter rebalance is followed by another sweep soon enough.
constexpr absl::Duration kWatchChildrenAfter = absl::Seconds(2);
constexpr size_t kMaxUnplacedShards = 2'000;

}  // namespace

SweepLists::SweepLists(const SiteContext& context, Assigner& assigner, DrainBacklog& backlog,
                       const absl::Duration& stagger, std::function<void()> on_progress)
    : context_(context),
      assigner_(assigner),
      backlog_(backlog),
      stagger_(stagger),
      on_progress_(std::move(on_progress)),
      alarm_(context.env, [this] { Advance(); }),
      watch_children_(context.env, [this] { WatchChildren(); }) {}

void SweepLists::Add(size_t resource) {
  if (!context_.site().IsMain(resource)) return AddTrack(resource, Kind::kChildren);
  AddTrack(resource, Kind::kDraining);
  AddTrack(resource, Kind::kOwners);
}

void SweepLists::AddTrack(size_t resource, Kind kind) {
  Track& track = tracks_.emplace_back(Track{.resource = resource, .kind = kind});
  if (context_.rules.counts_objects && kind != Kind::kDraining) {
    track.counter = std::make_unique<ShardCounter>(context_, assigner_, resource, stagger_);
  }
  const auto on_listed = [&track](const ObjectMeta& object) {
    if (track.counter != nullptr) track.counter->OnListed(object);
  };
  const auto on_begun = [&track](const std::string& version) {
    track.version = version;
    if (track.counter != nullptr) track.counter->OnListBegun(version);
  };
  track.list = std::make_unique<RepeatedList>(
      context_, assigner_, resource, Lane::kDrain, stagger_,
      RepeatedList::Callbacks{
          .query = [this, &track] { return OnBegin(track); },
          .may_begin = [this, kind] { return kind != Kind::kOwners || !OwnersMustWait(); },
          .on_object = [this, &track](ObjectMeta object) { OnObject(track, std::move(object)); },
          .on_listed = on_listed,
          .on_begun = on_begun,
          .on_complete = [this, &track] { OnComplete(track); },
          .on_status = [this, &track](const absl::Status& status) { OnStatus(track, status); }});
}

void SweepLists::Remove(size_t resource) {
  tracks_.remove_if([&](const Track& track) { return track.resource == resource; });
  backlog_.Forget(resource);
  assigner_.drains().Forget(resource);
  assigner_.families().ForgetOwners(resource);
  alarm_.RingSoon();
}

void SweepLists::Begin() {
  const bool has_budget = context_.ring().spec().max_concurrent_drains.has_value();
  watch_children_.Cancel();
  for (Track& track : tracks_) {
    track.watch.reset();
    track.version.clear();
    const bool counted = track.last.placement != 0 || !track.list->done();
    if (track.kind != Kind::kDraining || (has_budget && !counted)) track.list->Want();
  }
  alarm_.RingSoon();
}

void SweepLists::Resume() {
  for (Track& track : tracks_) {
    if (track.paused) alarm_.RingSoon();
    track.list->Resume();
  }
}

bool SweepLists::under_way() const {
  return std::any_of(tracks_.begin(), tracks_.end(),
                     [](const Track& track) { return track.under_way(); });
}

bool SweepLists::complete() const {
  return std::all_of(tracks_.begin(), tracks_.end(),
                     [](const Track& track) { return track.list->done(); });
}

absl::Status SweepLists::StatusOf(size_t resource) const {
  for (const Track& track : tracks_) {
    if (track.resource == resource && !track.list->status().ok()) return track.list->status();
  }
  return absl::OkStatus();
}

bool SweepLists::SawObjectsOn(const std::string& shard) const {
  const auto saw = [&](const Findings& findings) {
    return findings.unplaced_shards.contains(shard) ||
           findings.unplaced_shards.size() >= kMaxUnplacedShards;
  };
  return std::any_of(tracks_.begin(), tracks_.end(),
                     [&](const Track& track) { return saw(track.last) || saw(track.so_far); });
}

bool SweepLists::SawNoOwner() const {
  return std::all_of(tracks_.begin(), tracks_.end(), [](const Track& track) {
    return track.kind != Kind::kOwners || (track.last.placement != 0 && !track.last.any_owner);
  });
}

ShardCounter* SweepLists::CounterOf(size_t resource) const {
  for (const Track& track : tracks_) {
    if (track.resource == resource && track.counter != nullptr) return track.counter.get();
  }
  return nullptr;
}

bool SweepLists::SawAllAtHome() const {
  return std::all_of(tracks_.begin(), tracks_.end(), [this](const Track& track) {
    return track.kind != Kind::kOwners ||
           (track.last.placement == placement_ && track.last.all_at_home);
  });
}

std::optional<std::set<std::string>> SweepLists::ShardsLeftForLater() const {
  std::set<std::string> shards;
  for (const Track& track : tracks_) {
    if (track.kind != Kind::kOwners) continue;
    if (track.last.placement != placement_) return std::nullopt;
    shards.insert(track.last.left_for_later.begin(), track.last.left_for_later.end());
  }
  return shards;
}

// Notices the lists that have fallen silent, and lets those begin that no longer have to wait.
void SweepLists::Advance() {
  const Instant now = context_.env.Now();
  for (Track& track : tracks_) {
    if (track.heard == Instant::Future()) continue;
    const bool paused = !assigner_.HasRoom(track.resource, Lane::kDrain);
    if (std::exchange(track.paused, paused) || paused) track.heard = now;
    track.silent = now >= track.heard + kMaxListSilence;
    if (!track.silent) alarm_.RingBy(track.heard + kMaxListSilence);
  }
  for (Track& track : tracks_) track.list->Resume();
  if (!under_way()) on_progress_();
}

bool SweepLists::OwnersMustWait() const {
  return std::any_of(tracks_.begin(), tracks_.end(), [](const Track& track) {
    return track.kind != Kind::kOwners && track.under_way();
  });
}

Query SweepLists::OnBegin(Track& track) {
  alarm_.RingWithin(kMaxListSilence);
  track.began = track.heard = context_.env.Now();
  track.began_tick = assigner_.families().Tick();
  track.so_far = {.placement = placement_};
  if (track.counter != nullptr) track.counter->OnListAsked();

  const LabelKeys& keys = context_.ring().keys();
  Query query = MakeQuery(context_, track.resource,
                          {HasLabel(track.kind == Kind::kDraining ? keys.drain : keys.shard)});
  if (track.kind == Kind::kOwners && assigner_.families().WantsAllOwners(track.resource)) {
    query.label_selector.clear();
  }
  return query;
}

void SweepLists::OnObject(Track& track, ObjectMeta object) {
  const RingView& ring = context_.ring();
  const std::string shard(ShardOf(ring, object));
  if (!ring.IsPlaced(shard) && track.so_far.unplaced_shards.size() < kMaxUnplacedShards) {
    track.so_far.unplaced_shards.insert(shard);
  }
  track.so_far.any_owner |= !shard.empty();
  // Objects with no live shard are the Finder's.
  const Site& site = context_.site();
  const bool follows = track.kind == Kind::kChildren || (site.FollowsOwner(track.resource) &&
                                                         site.ControllerOf(track.resource, object));
  if (follows) {
    if (ring.IsAvailable(shard) && track.kind != Kind::kDraining) {
      assigner_.families().OnChildSwept(track.resource, std::move(object));
    }
  } else if (track.kind == Kind::kOwners) {
    OnOwner(track, std::move(object));
  } else if (ring.IsAvailable(shard)) {
    assigner_.drains().Begin(ObjectId::Of(track.resource, object), shard);
  }
  track.heard = context_.env.Now();
  track.paused = !assigner_.HasRoom(track.resource, Lane::kDrain);
  if (std::exchange(track.silent, false)) alarm_.RingSoon();
}

void SweepLists::OnOwner(Track& track, ObjectMeta owner) {
  const ObjectId id = ObjectId::Of(track.resource, owner);
  const Decision decision = context_.DecideMain(track.resource, owner);
  assigner_.families().OnOwnerSwept(id, owner, decision, track.began_tick);
  if (!context_.ring().IsAvailable(decision.from)) return;

  const bool unknown_pin =
      decision.reason == Reason::kPinned && !assigner_.families().pins().contains(id);
  if ((decision.from != decision.to || unknown_pin) &&
      std::exchange(track.so_far.all_at_home, false)) {
    assigner_.families().SetOwnersAtHome(false);
    context_.listener.OnHomesChanged();
  }
  if (decision.reason == Reason::kDraining) {
    assigner_.drains().Begin(id, decision.from);
    context_.listener.OnMisplaced();
  } else if (decision.action == Action::kWait) {
    track.so_far.left_for_later.insert(decision.from);
    context_.listener.OnShardAwaited();
  } else if (decision.action == Action::kDrain && !IsDraining(context_.ring(), owner)) {
    watch_children_.RingWithin(kWatchChildrenAfter);
    if (backlog_.Add(track.resource, std::move(owner))) return;
    track.so_far.left_for_later.insert(decision.from);
    context_.listener.OnMisplaced();
  } else if (decision.writes()) {
    // A drain that is only given another next shard keeps its place in the budget.
    if (decision.action == Action::kDrain) assigner_.drains().Begin(id, decision.from);
    assigner_.Offer(track.resource, std::move(owner), Lane::kDrain);
  }
}

// A whole family has its own search, after the acknowledgement.
void SweepLists::WatchChildren() {
  if (context_.ring().spec().moves_whole_families()) return;
  for (Track& track : tracks_) {
    if (track.kind != Kind::kChildren || track.watch != nullptr || track.version.empty()) continue;
    track.watch = std::make_unique<ChildWatch>(context_, assigner_, backlog_, track.resource,
                                               track.version, stagger_);
  }
}

void SweepLists::OnComplete(Track& track) {
  track.heard = Instant::Future();
  track.paused = track.silent = false;
  track.last = std::exchange(track.so_far, {});
  if (track.counter != nullptr) track.counter->OnListComplete();
  if (track.kind != Kind::kDraining)
    assigner_.families().OnResourceSwept(track.resource, track.began_tick);
  if (track.kind == Kind::kOwners) {
    assigner_.drains().EndUnconfirmed(track.resource, track.began, assigner_.queue());
  }
  for (Track& other : tracks_) {
    if (track.kind == Kind::kChildren && other.kind == Kind::kOwners) other.list->Want();
  }
  alarm_.RingSoon();
}

void SweepLists::OnStatus(Track& track, const absl::Status& status) {
  context_.listener.OnProblemsChanged();
  alarm_.RingSoon();
  if (std::exchange(track.failing, !status.ok()) || status.ok()) return;
  context_.env.log().Warning(
      "A sweep cannot list a resource",
      {{"ring", context_.ring().spec().name},
       {"cluster", context_.site().cluster},
       {"resource", context_.site().resources[track.resource].spec.name.ToString()},
       {"error", status}});
  if (track.kind != Kind::kOwners) return;
  // Objects that we cannot see must not hold the other clusters' budget.
  backlog_.Forget(track.resource);
  assigner_.drains().Forget(track.resource);
  for (Track& other : tracks_) {
    if (other.resource != track.resource) continue;
    if (other.kind == Kind::kOwners || context_.ring().spec().max_concurrent_drains) {
      other.list->Want();
    }
  }
}

}  // namespace sharder
