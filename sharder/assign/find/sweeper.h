// Finds the objects that are on a live shard which should no longer have them.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sharder/assign/find/paced_list.h"
#include "sharder/assign/write/assigner.h"
#include "sharder/base/alarm.h"
#include "sharder/base/backoff.h"

namespace sharder {

// A sweep lists the children and then the owners, so that an owner's children are known by the time
// it is handed over. Sweeps repeat until one finds nothing.
class Sweeper {
 public:
  Sweeper(const SiteContext& context, Assigner& assigner, absl::Duration sync_period);

  // Placement has changed, or which `resources` can be worked on. The sweep starts once all has
  // stayed as it is for `quiet`.
  void Restart(std::vector<size_t> resources, absl::Duration quiet);
  void Stop();
  // Something may be misplaced: sweep again, at the usual pace.
  void NoteMisplaced();
  // Sweep again soon, even if earlier sweeps have found nothing.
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
  void OnObject(Step step, ObjectMeta object);
  void OnFailure(const absl::Status& status);
  void End();
  void Rest();

  const SiteContext& context_;
  Assigner& assigner_;
  Drains& drains_;
  const absl::Duration sync_period_;

  std::vector<size_t> resources_;
  Phase phase_ = Phase::kStopped;
  std::list<Step> steps_;
  std::unique_ptr<PacedList> list_;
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
