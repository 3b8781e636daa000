// Decides every write to one shard's Lease: the fence, the state label, and its deletion.
#pragma once

#include <optional>
#include <string>

#include "sharder/base/alarm.h"
#include "sharder/membership/fence_window.h"
#include "sharder/membership/lease_writer.h"
#include "sharder/membership/moves_in_doubt.h"

namespace sharder {

class LeaseKeeper {
 public:
  // `inherited` says that the Lease was there before we were.
  LeaseKeeper(LeaseContext& context, const Lease& lease, bool inherited);

  // The Lease or its state may have changed. `superseded` says that the shard is ready under
  // another Lease, so that its objects are no reason to keep this one.
  void Update(ShardState state, bool superseded);
  // The shard has renewed the Lease. False if that may change its state.
  bool OnRenewed();

  // As in Membership.
  bool IsFenced() const { return fence_.AllowsMoves(env_.Now()); }
  bool IsResting(const std::string& cluster) const { return fence_.IsResting(cluster, env_.Now()); }
  void RequestFence(const std::string& cluster);
  void NoteProgress(const std::string& cluster) { fence_.OnMoved(cluster); }
  WriteLimits BeginMove(const FencedMove& move);
  void EndMove(const FencedMove& move, const absl::Status& status, bool timed_out);

  const std::string& uid() const { return uid_; }
  const absl::Status& write_failure() const { return writer_.failure(); }
  // What to tell of moves in doubt that have kept the fence for long, or could not be settled.
  const std::optional<Problem>& doubt_problem() const { return doubt_problem_; }

 private:
  void Reconcile();
  // Whether moves in doubt call for a renewal now. Sees to it that we are woken when they will.
  bool MustKeepFence();
  std::optional<MovesInDoubt::Doubt> OldestDoubt() const;
  bool IsInheritanceSettled();
  void GiveUp(const MovesInDoubt::Doubt& doubt);
  void ReportDoubt(std::optional<Problem> problem);
  void TakeFence(const Lease& lease);
  void KeepUp(const Lease& lease, absl::Duration unchanged_for);
  // Whether a search has just found none of the shard's objects. If not, one is under way or due.
  bool IsEmpty(absl::Duration interval);

  LeaseContext& context_;
  Env& env_;
  const LeaseView::Key key_;
  const std::string uid_;

  ShardState state_ = ShardState::kReady;
  bool superseded_ = false;
  FenceWindow fence_;
  Instant next_relabel_ = Instant::Past();

  MovesInDoubt moves_;
  // An earlier sharder's fence stands for moves of which we know nothing.
  std::optional<Instant> inherited_at_;
  Instant inherited_moves_end_;  // When the last of them has timed out, at the latest.
  // The last move to be settled may have committed only just, and the caches need time to show it.
  Instant keep_until_ = Instant::Past();
  // A doubt has kept the fence for as long as it may. That is reported until the fence has ended.
  bool gave_up_ = false;
  std::optional<Problem> doubt_problem_;

  bool deleted_ = false;  // A finalizer may keep it.
  ShardObjects found_ = ShardObjects::kUnknown;
  Instant searched_at_ = Instant::Past();  // When the search that found that began.
  Instant next_search_ = Instant::Past();
  Handle search_turn_;
  Handle search_;

  LeaseWriter writer_;
  Alarm reconcile_;
};

}  // namespace sharder
