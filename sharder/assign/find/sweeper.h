// Decides when to sweep for objects that are on a live shard which should no longer have them.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "sharder/assign/find/drain_backlog.h"
#include "sharder/assign/find/sweep_lists.h"
#include "sharder/assign/write/assigner.h"
#include "sharder/base/alarm.h"
#include "sharder/base/backoff.h"

namespace sharder {

// A sweep is due after a change of placement, and once in each sync period, whatever else goes on.
// One that has found something is followed by another only when all that work is done, however
// long that takes. A sweep that has begun is never given up.
class Sweeper {
 public:
  // `stagger` is as for a Finder.
  Sweeper(const SiteContext& context, Assigner& assigner, const absl::Duration& stagger,
          absl::Duration sync_period);

  // The resources that can be worked on. A Restart must follow.
  void Add(size_t resource) { lists_.Add(resource); }
  void Remove(size_t resource) { lists_.Remove(resource); }
  // Placement has changed. The next sweep starts once it has stayed as it is for `quiet`.
  void Restart(absl::Duration quiet);
  // Sweep again soon, even if a rebalance is under way.
  void Hurry();
  // Something was or may be misplaced: sweep again when the work in hand is done.
  void NoteMisplaced();
  void NoteDrainsChanged();
  // The Assigner or the move budget may have room again.
  void Resume();

  // The last sweep was made with the current placement, and nothing has turned up since it began.
  bool clean() const;
  absl::Status StatusOf(size_t resource) const { return lists_.StatusOf(resource); }
  bool SawNoOwner() const { return lists_.SawNoOwner(); }
  ShardCounter* CounterOf(size_t resource) const { return lists_.CounterOf(resource); }
  // Whether a shard that placement leaves out may have objects.
  bool MayHaveObjects(const std::string& shard) const;
  // The live shards that objects have yet to leave. Only for a ring that is partitioned by
  // cluster, and empty until the owners have been listed with the current placement.
  const std::optional<std::set<std::string>>& holders() const { return holders_; }

 private:
  enum class Phase {
    kResting,
    kListing,
    kStalled,  // The lists that are left fail or hang.
  };

  void Advance();
  void NoteEnd();
  Instant NextFollowUp() const;
  bool Busy() const;
  void Begin();
  void CheckDrains();
  std::optional<std::set<std::string>> FindHolders() const;

  const SiteContext& context_;
  Assigner& assigner_;
  const absl::Duration sync_period_;
  const Backoff backoff_;
  DrainBacklog backlog_;
  SweepLists lists_;

  Phase phase_ = Phase::kResting;
  bool found_ = false;
  int follow_ups_ = 0;  // In a row.
  // When a sweep is due for each of the reasons.
  Instant after_change_ = Instant::Future();
  Instant hurried_ = Instant::Future();
  Instant periodic_ = Instant::Future();
  Instant follow_up_ = Instant::Past();  // At the earliest.
  Instant first_change_;                 // Of those that the next sweep is for.
  Instant last_change_;
  Instant began_ = Instant::Past();
  std::optional<std::set<std::string>> holders_;
  Alarm alarm_;
  Alarm check_drains_;
};

}  // namespace sharder
