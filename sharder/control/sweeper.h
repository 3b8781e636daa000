// Finds the objects that are on a live shard which should no longer have them.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "sharder/base/alarm.h"
#include "sharder/base/backoff.h"
#include "sharder/control/assigner.h"
#include "sharder/control/feed.h"

namespace sharder {

// A sweep lists the children and then the owners, so that an owner's children are known by the time
// it is handed over. Sweeps repeat until one finds nothing.
class Sweeper {
 public:
  Sweeper(Site& site, Assigner& assigner, Drains& drains, Followers& followers,
          absl::Duration sync_period, std::function<void()> on_swept);

  // Placement has changed. The sweep starts once it has stayed as it is for `quiet`.
  void Restart(absl::Duration quiet);
  void Stop();
  // Something may be misplaced: sweep again, at the usual pace.
  void NoteMisplaced();
  // Sweep again soon, even if earlier sweeps have been in vain.
  void Hurry();
  void NoteProgress();
  // The Assigner may have room again.
  void Resume();

  // The last sweep was made with the current placement, and nothing has turned up since it began.
  bool clean() const { return phase_ == Phase::kResting && !found_; }
  // The live shards that objects have yet to leave. Empty until a sweep has been completed.
  const std::optional<std::set<std::string>>& holders() const { return holders_; }

 private:
  enum class Phase {
    kStopped,
    kSettling,  // Waiting for placement to stay as it is.
    kListing,
    kWorking,  // The Assigner is busy with what was found.
    kResting,
  };
  struct Step {
    size_t resource;
    bool only_draining = false;
  };

  void OnAlarm();
  void Begin();
  void ListNext();
  void OnChild(size_t resource, ObjectMeta child);
  void OnMain(size_t resource, ObjectMeta object);
  void End();
  void Rest();

  Site& site_;
  Assigner& assigner_;
  Drains& drains_;
  Followers& followers_;
  const absl::Duration sync_period_;
  std::function<void()> on_swept_;

  Phase phase_ = Phase::kStopped;
  std::list<Step> steps_;
  std::unique_ptr<Feed> feed_;
  bool found_ = false;
  bool hurried_ = false;
  Instant first_change_;  // Of those that the next sweep is for.
  Instant last_change_;
  Instant began_;
  Instant last_progress_ = Instant::Past();
  std::set<std::string> holders_so_far_;
  std::optional<std::set<std::string>> holders_;
  Backoff backoff_;
  Alarm alarm_;
};

}  // namespace sharder
