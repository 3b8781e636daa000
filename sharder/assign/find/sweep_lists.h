// The lists that make up a sweep, and what is done with the objects that they show.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "sharder/assign/find/child_watch.h"
#include "sharder/assign/find/drain_backlog.h"
#include "sharder/assign/find/repeated_list.h"
#include "sharder/assign/find/shard_counter.h"
#include "sharder/assign/write/assigner.h"
#include "sharder/base/alarm.h"

namespace sharder {

// Children are listed before owners, so that an owner's children are known by the time it is
// handed over. But nothing waits for a list that fails or hangs. That one goes on by itself, and
// if it is of children, the owners are listed again after it.
//
// A list names no shard, and each object is decided on with the ring as it is then. So no change
// of the ring ends a list.
class SweepLists {
 public:
  // `on_progress` is called when a list has ended or stalled. It must only set an alarm.
  SweepLists(const SiteContext& context, Assigner& assigner, DrainBacklog& backlog,
             const absl::Duration& stagger, std::function<void()> on_progress);

  void Add(size_t resource);
  void Remove(size_t resource);
  // Lists each resource, after the list that it may have under way.
  void Begin();
  // Placement has changed, so what the lists so far have shown says nothing about it.
  void Outdate() { ++placement_; }
  // The Assigner may have room again.
  void Resume();

  // Some list is making headway, or is about to start.
  bool under_way() const;
  // Every list has reached its end since Begin.
  bool complete() const;
  // Why the resource cannot be listed.
  absl::Status StatusOf(size_t resource) const;
  // Whether objects were seen on a shard that placement leaves out.
  bool SawObjectsOn(const std::string& shard) const;
  // Whether the last lists are complete, and have shown no owner.
  bool SawNoOwner() const;
  // Null unless the resource is listed, and the site counts its objects.
  ShardCounter* CounterOf(size_t resource) const;
  // Whether the last lists have shown every owner on its pin, or else where its key falls.
  bool SawAllAtHome() const;
  // The live shards that objects have yet to leave, and which only another sweep will drain.
  // Empty until all owners have been listed with the current placement.
  std::optional<std::set<std::string>> ShardsLeftForLater() const;

 private:
  enum class Kind {
    kChildren,
    kDraining,  // Drains that an earlier leader began count towards the budget before any new one.
    kOwners,
  };
  struct Findings {
    uint64_t placement = 0;  // With which the list began.
    std::set<std::string> unplaced_shards;
    std::set<std::string> left_for_later;
    bool all_at_home = true;
    bool any_owner = false;
  };
  struct Track {
    bool under_way() const { return !list->done() && list->status().ok() && !silent; }

    size_t resource;
    Kind kind;
    std::unique_ptr<RepeatedList> list;
    Instant began;
    uint64_t began_tick = 0;
    // While it runs: when it last showed an object, or was waiting for room in its lane.
    Instant heard = Instant::Future();
    bool paused = false;  // Its lane had no room then.
    bool silent = false;
    bool failing = false;
    Findings so_far;
    Findings last;
    std::string version;  // Of this sweep's list, once it has begun.
    std::unique_ptr<ChildWatch> watch;
    std::unique_ptr<ShardCounter> counter;
  };

  void AddTrack(size_t resource, Kind kind);
  void Advance();
  bool OwnersMustWait() const;
  Query OnBegin(Track& track);
  void OnObject(Track& track, ObjectMeta object);
  void OnOwner(Track& track, ObjectMeta owner);
  void WatchChildren();
  void OnComplete(Track& track);
  void OnStatus(Track& track, const absl::Status& status);

  const SiteContext& context_;
  Assigner& assigner_;
  DrainBacklog& backlog_;
  const absl::Duration& stagger_;
  const std::function<void()> on_progress_;
  std::list<Track> tracks_;
  uint64_t placement_ = 1;
  Alarm alarm_;
  Alarm watch_children_;
};

}  // namespace sharder
