// Counts the objects of one resource on each shard, with no memory of the objects.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "sharder/assign/write/assigner.h"
#include "sharder/base/alarm.h"
#include "sharder/kube/watch.h"

namespace sharder {

// Each sweep counts afresh. In between, a watch of the labelled objects shows those that come and
// go. It does not show where an object was that has changed shards. We know that of our own moves,
// and note it for an object whose drain names its next shard. Any other such change takes a sweep.
class ShardCounter {
 public:
  ShardCounter(const SiteContext& context, Assigner& assigner, size_t resource,
               const absl::Duration& stagger);

  // A sweep's list, which may begin again before it has ended.
  void OnListAsked();
  void OnListBegun(const std::string& version);
  void OnListed(const ObjectMeta& object);
  void OnListComplete();

  // One of our writes has taken an object off `from`, and made it `object`.
  void OnMoved(const std::string& from, const ObjectMeta& before, const ObjectMeta& object);

  // Null until a list is complete.
  const ShardCounts* counts() const { return current_ ? &current_->counts : nullptr; }

 private:
  struct Step {
    std::string version;
    std::string shard;
    int change;
  };
  // What a list has shown, and the steps that are newer than it.
  struct Count {
    std::string version;
    ShardCounts counts;
  };

  void OnChange(Change change, const Object& object);
  void StartWatch(std::string version);
  void OnListNeeded(const absl::Status& cause);
  bool WasTakenFromHome(const ObjectMeta& object) const;
  void NoteNextShard(const ObjectMeta& object);
  void Take(Step step);
  void Apply(const Step& step, Count& count) const;
  void Add(absl::string_view shard, int change, ShardCounts& counts) const;
  void PauseIfBusy();
  // Whether it will show every change, at once or after a pause.
  bool watching() const { return paused_ || watch_.state() != Watch::State::kStopped; }

  const SiteContext& context_;
  Assigner& assigner_;
  const size_t resource_;
  const absl::Duration& stagger_;
  Watch watch_;
  Alarm resume_;
  Alarm recount_;
  Alarm check_pace_;
  int recent_changes_ = 0;
  bool paused_ = false;

  std::optional<Count> current_;
  std::optional<Count> next_;              // From a list's first page to its last.
  std::optional<std::deque<Step>> asked_;  // Before that page, which says what version it is of.
  std::string version_when_asked_;         // The watch's.
  absl::flat_hash_map<size_t, std::string> handing_over_;  // Shards, by the hash of a uid.
};

}  // namespace sharder
