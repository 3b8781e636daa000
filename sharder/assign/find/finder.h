// Finds the objects of one resource that have no live shard, and recovers when that fails.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "sharder/assign/find/pin_watch.h"
#include "sharder/assign/find/repeated_list.h"
#include "sharder/assign/write/assigner.h"
#include "sharder/base/alarm.h"
#include "sharder/kube/watch.h"

namespace sharder {

// The watch starts with the first page and not after the last, and objects with no shard are listed
// apart from those of dead shards. So a new object never waits for a long list to be worked off.
// From then on the watch and each list recover by themselves, and none stops another.
class Finder {
 public:
  // Starts at once. The ring must have a shard available for as long as the Finder lives.
  // Clusters often fail together, so restarts after a failure are spread over `stagger`.
  Finder(const SiteContext& context, Assigner& assigner, size_t resource,
         const absl::Duration& stagger, absl::Duration sync_period);

  // Lists and watches anew.
  void Restart();
  void RestartWithin(absl::Duration delay) { restart_.RingWithin(delay); }
  // The available shards have changed. `some_left` says that not all of the earlier ones are.
  void FollowShards(bool some_left);
  // Offers the objects with the label of no live shard once more. May be called often.
  void ListStraysAgain();
  // Offers all objects with no live shard once more, at least `spacing` after the last such list.
  void ListAgain(absl::Duration spacing) { backstop_.Want(spacing); }
  // Offers all objects of a namespace that has entered the ring's selection.
  void ListNamespace(const std::string& ns);
  // The Assigner may have room again.
  void Resume();

  bool watching() const { return watch_.state() != Watch::State::kStopped && watch_.reach().ok(); }
  // Everything that was there has been offered, and the watch is running.
  bool caught_up() const {
    return watching() && unlabelled_.done() && strays_.done() && in_namespace_.done();
  }
  Instant last_heard() const { return watch_.last_heard(); }
  // Not OK while a list keeps failing, or the server is out of reach. Empty until a list has begun
  // or failed.
  const std::optional<absl::Status>& list_status() const { return list_status_; }
  // Not OK while watches keep failing, and lists stand in for them.
  const absl::Status& watch_status() const { return watch_.status(); }
  // About some of the children that no shard will see.
  const std::map<ObjectId, Problem>& hints() const { return hints_; }

 private:
  RepeatedList::Callbacks UnlabelledCallbacks();
  RepeatedList::Callbacks StrayCallbacks();
  RepeatedList::Callbacks NamespaceCallbacks();
  RepeatedList::Callbacks BackstopCallbacks();
  std::array<RepeatedList*, 4> lists() {
    return {&unlabelled_, &strays_, &in_namespace_, &backstop_};
  }

  void OnListBegun(const std::string& resource_version);
  void OnChange(Change change, ObjectMeta object);
  void NoteHint(const ObjectMeta& object, bool removed = false);
  void OnListNeeded(const absl::Status& cause);
  void ScheduleBackstop();
  void OnStatus(const absl::Status& status);
  void UpdateStatus();
  void LetGo();

  Query WatchQuery() const;
  bool IsLabelled(const ObjectMeta& object) const;
  Lane backlog_lane() const { return context_.BacklogLane(resource_); }
  Lane failover_lane() const { return context_.FailoverLane(resource_); }

  const SiteContext& context_;
  Assigner& assigner_;
  const size_t resource_;
  const absl::Duration& stagger_;
  const absl::Duration sync_period_;

  Watch watch_;
  RepeatedList unlabelled_;
  RepeatedList strays_;  // Labelled, but on no live shard.
  RepeatedList in_namespace_;
  RepeatedList backstop_;         // All that the watch selects, once in each sync period.
  std::optional<PinWatch> pins_;  // Where pins count.

  std::set<std::string> namespaces_to_list_;
  std::optional<std::string> namespace_in_list_;  // Until its list is complete.
  std::string version_before_backstop_;           // The watch's.
  bool restarting_ = false;                       // The next list of `unlabelled_` starts a watch.
  bool lost_sight_ = false;                       // The cluster may have been restored meanwhile.
  std::optional<absl::Status> list_status_;
  std::map<ObjectId, Problem> hints_;
  Alarm restart_;
  Alarm backstop_due_;
};

}  // namespace sharder
