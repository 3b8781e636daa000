// Makes every write to one shard's Lease: its state label, the fence, and its deletion.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "sharder/base/alarm.h"
#include "sharder/base/backoff.h"
#include "sharder/membership/lease_view.h"
#include "sharder/membership/membership.h"

namespace sharder {

// One write at a time, each conditional on the version that it was decided on.
class Fencer {
 public:
  // `callbacks` must outlive the Fencer.
  Fencer(ApiClient& client, LeaseView& view, const ObjectMeta& lease, std::string ring,
         const Membership::Callbacks& callbacks);

  // The Lease or its state may have changed.
  void Update(ShardState state);

  // Whether a move that is sent now is sure to be over before the shard can start again.
  bool Holds() const { return env_.Now() < window_end_; }
  // `cluster` has an object to move.
  void Demand(const std::string& cluster);
  void NoteProgress(const std::string& cluster) { in_vain_.erase(cluster); }

  const std::string& uid() const { return uid_; }
  // Why the last write failed, if it was forbidden.
  const absl::Status& refusal() const { return refusal_; }

 private:
  void Step();
  void TakeFence(const Lease& lease);
  void DeleteIfEmpty(const Lease& lease);
  void Write(const Lease& lease, ApiRequest request, std::function<void()> on_success = nullptr);

  ApiClient& client_;
  Env& env_;
  LeaseView& view_;
  const LeaseView::Key key_;
  const std::string uid_;
  const std::string ring_;
  const Membership::Callbacks& callbacks_;

  ShardState state_ = ShardState::kReady;
  Instant window_end_ = Instant::Past();
  Instant fence_end_ = Instant::Past();
  std::map<std::string, Instant> demands_;  // By cluster: when it last asked.
  std::set<std::string> in_vain_;           // Clusters with no move since we last fenced for them.

  Handle write_;
  std::string spent_version_;  // Our last write has replaced it, or found it replaced.
  Instant spent_at_;
  Instant retry_at_ = Instant::Past();
  Instant relabel_at_ = Instant::Past();
  Backoff backoff_{absl::Milliseconds(200), absl::Seconds(5)};
  absl::Status refusal_;

  Handle search_;
  bool found_empty_ = false;
  Instant next_search_ = Instant::Past();
  Alarm step_;
};

}  // namespace sharder
