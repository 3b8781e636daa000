// Finds the objects of one resource that have no live shard, and those whose pin has changed.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "sharder/base/alarm.h"
#include "sharder/base/backoff.h"
#include "sharder/control/assigner.h"
#include "sharder/control/feed.h"
#include "sharder/kube/reflector.h"
#include "sharder/kube/watch.h"

namespace sharder {

// The watch starts with the first page and not after the last, and objects with no shard are listed
// apart from those of dead shards. So a new object never waits for a long list to be worked off.
class Finder {
 public:
  // None of these may destroy the Finder.
  struct Callbacks {
    std::function<void()> on_status;
    std::function<void(const absl::Status&)> on_failure;
    std::function<void()> on_pin;
  };

  // Starts at once. The ring must have a shard available for as long as the Finder lives.
  Finder(Site& site, Assigner& assigner, size_t resource, Callbacks callbacks);
  ~Finder();

  // Lists and watches anew.
  void Restart();
  // The available shards have changed. `some_left` says that not all of the earlier ones are.
  void FollowShards(bool some_left);
  void RestartWithin(absl::Duration delay) { restart_.RingWithin(delay); }
  // Offers all objects of a namespace that has entered the ring's selection.
  void ListNamespace(const std::string& ns);
  // The Assigner may have room again.
  void Resume();

  // Whether a list has succeeded or failed yet.
  bool tried() const { return tried_; }
  bool watching() const { return watch_ != nullptr; }
  // Everything that was there has been offered, and the watch is running.
  bool caught_up() const { return watching() && !unlabelled_ && !strays_ && !in_namespace_; }
  Instant last_heard() const { return watching() ? watch_->last_heard() : last_heard_; }
  const absl::Status& list_error() const { return list_error_; }
  // Not OK once several watches in a row have failed soon after they began.
  const absl::Status& watch_error() const { return watch_error_; }

 private:
  void OnListBegun(const std::string& resource_version);
  Requirement NoLiveShard() const;
  void StartWatch(std::string resource_version);
  void ListStrays();
  void OnChange(Change change, ObjectMeta object);
  void OnListDone(std::unique_ptr<Feed>& feed, const absl::Status& status);
  void OnWatchFailure(const absl::Status& status);
  void RestartAfter(const absl::Status& failure);
  void StopWatch();
  bool ForgetPins();
  void ListNextNamespace();
  void WatchPins();
  void OnPin(ObjectMeta object, bool removed);

  Site& site_;
  Assigner& assigner_;
  const size_t resource_;
  Callbacks callbacks_;

  std::unique_ptr<Feed> unlabelled_;
  std::unique_ptr<Feed> strays_;
  std::unique_ptr<Feed> in_namespace_;
  std::set<std::string> namespaces_to_list_;
  std::unique_ptr<Watch> watch_;
  std::unique_ptr<Reflector> pins_;

  bool tried_ = false;
  bool outrun_ = false;  // The watch was dropped, and starts again when the Assigner has room.
  int short_watches_ = 0;
  Instant last_heard_;
  absl::Status list_error_;
  absl::Status watch_error_;
  Backoff backoff_{absl::Milliseconds(200), absl::Seconds(8)};
  Alarm restart_;
  Alarm watch_proven_;
};

}  // namespace sharder
