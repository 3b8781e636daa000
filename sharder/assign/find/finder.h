// Finds the objects of one resource that have no live shard, and recovers when that fails.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "sharder/assign/find/paced_list.h"
#include "sharder/assign/find/pin_watch.h"
#include "sharder/assign/write/assigner.h"
#include "sharder/base/alarm.h"
#include "sharder/base/backoff.h"
#include "sharder/kube/watch.h"

namespace sharder {

// The watch starts with the first page and not after the last, and objects with no shard are listed
// apart from those of dead shards. So a new object never waits for a long list to be worked off.
class Finder {
 public:
  // Restart leads from any state to the first.
  enum class State {
    kListing,     // Waiting for the first page, at whose version the watch will start.
    kWatching,    // The lists may still be going on.
    kOverflowed,  // The watch outran a lane, and was dropped until there is room.
    kBackingOff,  // A list or the watch has failed, and a restart is due.
  };

  // Starts at once. The ring must have a shard available for as long as the Finder lives.
  // Clusters often fail together, so restarts after a failure are spread over `stagger`.
  Finder(const SiteContext& context, Assigner& assigner, size_t resource,
         const absl::Duration& stagger);

  // Lists and watches anew.
  void Restart();
  void RestartWithin(absl::Duration delay) { restart_.RingWithin(delay); }
  // The available shards have changed. `some_left` says that not all of the earlier ones are.
  void FollowShards(bool some_left);
  // Offers the objects with the label of no live shard once more.
  void ListStraysAgain();
  // Offers all objects of a namespace that has entered the ring's selection.
  void ListNamespace(const std::string& ns);
  // The Assigner may have room again.
  void Resume();

  State state() const { return state_; }
  bool watching() const { return state_ == State::kWatching; }
  // Everything that was there has been offered, and the watch is running.
  bool caught_up() const { return watching() && !unlabelled_ && !strays_ && !in_namespace_; }
  Instant last_heard() const { return watching() ? watch_->last_heard() : last_heard_; }
  // Empty until a list has begun or failed.
  const std::optional<absl::Status>& list_status() const { return list_status_; }
  // Not OK once several watches in a row have failed soon after they began.
  const absl::Status& watch_status() const { return watch_status_; }

 private:
  void OnListBegun(const std::string& resource_version);
  void StartWatch(std::string resource_version);
  void ListStrays();
  void ListNextNamespace();
  void OnChange(Change change, ObjectMeta object);

  void OnListDone(std::unique_ptr<PacedList>& list, const absl::Status& status);
  void OnWatchFailure(const absl::Status& status);
  void OnWatchProven();
  void RestartAfter(const absl::Status& failure);
  void StopWatch(State next);
  Lane backlog_lane() const;

  const SiteContext& context_;
  Assigner& assigner_;
  const size_t resource_;
  const absl::Duration& stagger_;

  State state_ = State::kListing;
  std::unique_ptr<PacedList> unlabelled_;
  std::unique_ptr<PacedList> strays_;  // Labelled, but on no live shard.
  std::unique_ptr<PacedList> in_namespace_;
  std::set<std::string> namespaces_to_list_;
  std::unique_ptr<Watch> watch_;  // In kWatching only.
  std::optional<PinWatch> pins_;  // Where pins count.

  int short_watches_ = 0;
  Instant last_heard_;
  std::optional<absl::Status> list_status_;
  absl::Status watch_status_;
  Backoff backoff_{absl::Milliseconds(200), absl::Seconds(8)};
  Alarm restart_;
  Alarm watch_proven_;
};

}  // namespace sharder
