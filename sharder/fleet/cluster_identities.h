// Finds out which cluster each name leads to, so that two names for one cluster can be told.
#pragma once

#include <compare>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "sharder/base/alarm.h"
#include "sharder/base/backoff.h"
#include "sharder/fleet/cluster_queue.h"
#include "sharder/fleet/cluster_spec.h"
#include "sharder/fleet/landmark.h"

namespace sharder {

struct ClusterId {
  std::string uid;  // Of kube-system.
  int clone = 0;    // Tells apart the clusters that were restored from one backup.

  friend bool operator==(const ClusterId&, const ClusterId&) = default;
  friend bool operator<(const ClusterId& a, const ClusterId& b) {
    return std::tie(a.uid, a.clone) < std::tie(b.uid, b.clone);
  }
};

// What is known of a name stays until the name gives another answer, so an outage changes nothing.
class ClusterIdentities {
 public:
  struct Finding {
    std::optional<ClusterId> id;  // Empty if the cluster has not told.
    bool awaited = false;         // The first answer is on its way, and is not yet overdue.
  };

  // Each name is read again once in a `period`. `on_change` must only set an alarm.
  ClusterIdentities(Env& env, absl::Duration period, std::function<void()> on_change)
      : env_(env), period_(period), on_change_(std::move(on_change)), queue_(env) {}

  // For a new name, and for one with a new client.
  void Update(const ClusterSpec& spec, std::shared_ptr<ApiClient> client);
  void Remove(const std::string& name);

  // A cluster is sent nothing before this is first called for it.
  const Finding& Identify(const std::string& name);
  // The cluster has answered someone else, so a read that failed is worth another try.
  void NoteReached(const std::string& name);

 private:
  struct Entry {
    Entry(ClusterIdentities& owner, const std::string& name);

    absl::Time since;
    ClusterQueue::Key key;  // Its place in the queue.
    std::shared_ptr<ApiClient> client;
    Finding finding{.awaited = true};
    bool wanted = false;
    std::string uid;         // As last read. The finding follows once clones are told apart.
    bool new_client = true;  // It has not answered yet, and may lead elsewhere than the last.
    Instant retry_from = Instant::Future();  // After a failure that may pass.
    Backoff retries{absl::Seconds(15), absl::Minutes(2)};
    Handle read;
    Alarm next_read;
    Alarm overdue;
  };

  // The names with one uid: twins, or clones.
  struct Group {
    Group(ClusterIdentities& owner, const std::string& uid);

    std::set<std::string> names;
    int clones = 0;
    bool outdated = false;  // A name has joined since the comparison began.
    // A clone can be at the same version as its original by chance, but not for long.
    Backoff repeats{absl::Seconds(1), absl::Minutes(1)};
    Handle comparison;
    Alarm next_comparison;
  };

  void Enqueue(const std::string& name);
  void OnRead(const std::string& name, const absl::StatusOr<Landmark>& landmark);
  void Join(const std::string& name, const std::string& uid);
  void Leave(const std::string& name);
  void Compare(const std::string& uid);
  void OnCompared(const std::string& uid, const std::vector<std::string>& names,
                  const VersionSpans& spans);
  void Publish(Entry& entry, std::optional<ClusterId> id);

  Env& env_;
  const absl::Duration period_;
  const std::function<void()> on_change_;
  ClusterQueue queue_;
  std::map<std::string, Entry> entries_;  // By name.
  std::map<std::string, Group> groups_;   // By uid.
};

}  // namespace sharder
