#include "sharder/membership/lease_keeper.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/assert.h"
#include "sharder/base/text.h"
#include "sharder/protocol/fence.h"
#include "sharder/protocol/labels.h"

namespace sharder {
namespace {

using Purpose = LeaseWriter::Purpose;

constexpr absl::Duration kOrphanSearchInterval = absl::Seconds(30);
constexpr absl::Duration kFirstInheritedSearchInterval = absl::Seconds(2);
constexpr absl::Duration kLastInheritedSearchInterval = absl::Seconds(8);
// Time for a search to show that an inherited fence has done its work.
constexpr absl::Duration kRenewInheritedAfter = absl::Seconds(3);
constexpr absl::Duration kReportDoubtAfter = absl::Seconds(30);

ApiRequest LeasePatch(std::string body) {
  return {.method = "PATCH", .content_type = kMergePatchType, .body = std::move(body)};
}

Problem DoubtProblem(const std::string& shard, const MovesInDoubt::Doubt& doubt, bool gave_up) {
  const std::string moves =
      doubt.path.empty()
          ? "an earlier sharder's moves may still commit, as the shard may have objects left"
          : absl::StrCat("the move of ", Printable(doubt.path),
                         doubt.cluster.empty() ? "" : " in cluster " + Quoted(doubt.cluster),
                         " got no definite answer, and may still commit");
  const std::string bound = absl::FormatDuration(kMaxDoubt);
  return {ProblemKind::kMoveInDoubt,
          absl::StrCat("shard ", Quoted(shard),
                       gave_up ? absl::StrCat(" was kept fenced for ", bound,
                                              " and may start again now, although ")
                               : absl::StrCat(" is kept fenced, for at most ", bound, ", because "),
                       moves, "; check the API server and its etcd")};
}

}  // namespace

LeaseKeeper::LeaseKeeper(LeaseContext& context, const Lease& lease, bool inherited)
    : context_(context),
      env_(context.client.env()),
      key_(lease.meta.ns, lease.meta.name),
      uid_(lease.meta.uid),
      moves_(env_, [this] { reconcile_.RingSoon(); }),
      writer_(context, [this] { Reconcile(); }),
      reconcile_(env_, [this] { Reconcile(); }) {
  if (!inherited || !IsFence(lease)) return;
  inherited_at_ = env_.Now();
  inherited_moves_end_ = env_.Now() + FenceDuration(lease);
}

void LeaseKeeper::Update(ShardState state, bool superseded) {
  superseded_ = superseded;
  if (std::exchange(state_, state) != state) {
    next_relabel_ = Instant::Past();
    found_ = ShardObjects::kUnknown;
    search_.reset();
    search_turn_.reset();
  }
  // A fence holds nobody back once the shard runs, under this Lease or under another.
  if (state == ShardState::kReady || superseded) {
    fence_.OnShardReady();
    moves_.Clear();
    inherited_at_.reset();
    keep_until_ = Instant::Past();
    gave_up_ = false;
  }
  Reconcile();
}

bool LeaseKeeper::OnRenewed() {
  if (state_ != ShardState::kReady) return false;
  reconcile_.RingSoon();
  return true;
}

void LeaseKeeper::RequestFence(const std::string& cluster) {
  if (fence_.Request(cluster, env_.Now())) reconcile_.RingSoon();
}

WriteLimits LeaseKeeper::BeginMove(const FencedMove& move) {
  const WriteLimits limits = fence_.LimitsAt(env_.Now());
  fence_.OnMoveSent();
  moves_.OnSent(move, limits.send_by + limits.timeout);
  return limits;
}

void LeaseKeeper::EndMove(const FencedMove& move, const absl::Status& status, bool timed_out) {
  if (timed_out) fence_.OnTimedOut();
  moves_.OnReply(move, status);
}

void LeaseKeeper::Reconcile() {
  fence_.SetSlowRenewals(writer_.slow());
  const bool keep_fence = MustKeepFence();
  // This must not wait for the view. If the Lease has changed, the compare-and-swap fails.
  if (keep_fence && writer_.own_fence()) {
    const Lease own = *writer_.own_fence();
    if (writer_.IsReadyFor(own)) TakeFence(own);
    return;
  }

  const LeaseView& view = context_.view;
  const auto found = view.leases().find(key_);
  if (!view.current() || found == view.leases().end()) return;
  const Lease& lease = found->second.lease;
  if (!writer_.IsReadyFor(lease)) return;
  const absl::Duration unchanged_for = view.UnchangedFor(found->second);

  // The state can be a moment behind the view, and is not to be applied to a newer version.
  if (IsHeldByShard(lease) && !IsAvailable(state_)) return;
  if (state_ == ShardState::kUncertain) {
    if (IsHeldByShard(lease) && unchanged_for >= 2 * lease.spec.duration) TakeFence(lease);
    return;
  }
  if ((fence_.HasRequests(env_.Now()) || keep_fence) && !IsAvailable(state_)) {
    return TakeFence(lease);
  }
  KeepUp(lease, unchanged_for);
}

bool LeaseKeeper::MustKeepFence() {
  const Instant now = env_.Now();
  if (gave_up_ && fence_.phase(now) == FenceWindow::Phase::kClosed) {
    gave_up_ = false;
    moves_.FollowAll();
  }
  if (inherited_at_ && IsInheritanceSettled()) inherited_at_.reset();
  std::optional<MovesInDoubt::Doubt> doubt = OldestDoubt();
  for (; doubt && now >= doubt->since + kMaxDoubt; doubt = OldestDoubt()) GiveUp(*doubt);
  if (doubt || gave_up_) reconcile_.RingWithin(absl::Seconds(1));
  if (!gave_up_) {
    const bool old = doubt && now >= doubt->since + kReportDoubtAfter;
    ReportDoubt(old ? std::optional(DoubtProblem(key_.second, *doubt, false)) : std::nullopt);
  }
  if (!doubt) {
    if (keep_until_ == Instant::Future()) keep_until_ = now + kShardCacheLag;
    return std::max(now, fence_.end()) < keep_until_;
  }
  const bool early = inherited_at_ && now < *inherited_at_ + kRenewInheritedAfter;
  keep_until_ = early && !moves_.oldest() ? Instant::Past() : Instant::Future();
  return keep_until_ == Instant::Future() && now >= fence_.renewable_at();
}

std::optional<MovesInDoubt::Doubt> LeaseKeeper::OldestDoubt() const {
  return inherited_at_ ? MovesInDoubt::Doubt{*inherited_at_} : moves_.oldest();
}

// Lists settle an earlier sharder's moves as a read settles one of ours.
bool LeaseKeeper::IsInheritanceSettled() {
  const absl::Duration interval =
      std::clamp((env_.Now() - *inherited_at_) / 4, kFirstInheritedSearchInterval,
                 kLastInheritedSearchInterval);
  return IsEmpty(interval) || (found_ == ShardObjects::kSome &&
                               searched_at_ >= inherited_moves_end_ + kSettleByReadAfter);
}

void LeaseKeeper::GiveUp(const MovesInDoubt::Doubt& doubt) {
  if (!std::exchange(inherited_at_, std::nullopt)) moves_.Abandon(doubt.cluster);
  gave_up_ = true;
  keep_until_ = Instant::Past();
  doubt_problem_ = DoubtProblem(key_.second, doubt, true);
  context_.callbacks.on_change();
  env_.log().Warning("Let a shard start again with a move in doubt",
                     {{"ring", context_.ring}, {"reason", doubt_problem_->message}});
}

// The message names the oldest move at the time, and is not reworded for each that follows it.
void LeaseKeeper::ReportDoubt(std::optional<Problem> problem) {
  if (problem.has_value() == doubt_problem_.has_value()) return;
  doubt_problem_ = std::move(problem);
  context_.callbacks.on_change();
}

void LeaseKeeper::TakeFence(const Lease& lease) {
  SHARDER_ASSERT(!IsHeldByShard(lease) || state_ == ShardState::kUncertain);
  const absl::Duration duration = std::max(FenceDuration(lease), fence_.NeededDuration());
  writer_.Write(
      Purpose::kFence, lease, LeasePatch(TakeFencePatch(lease, duration, env_.WallTime())),
      [this, sent = env_.Now(), duration, renewal = IsFence(lease)] {
        fence_.OnTaken(sent, duration);
        if (!renewal) {
          env_.metrics().CountFence(context_.ring);
          env_.log().Info("Fenced a shard", {{"ring", context_.ring},
                                             {"shard", key_.second},
                                             {"duration", absl::FormatDuration(duration)}});
        }
        context_.callbacks.on_fenced();
      });
}

// The release of a fence that has run out, then the state label, then the deletion of an orphan.
void LeaseKeeper::KeepUp(const Lease& lease, absl::Duration unchanged_for) {
  if (IsFence(lease)) {
    // Whichever sharder took it may be counting on all of it.
    const absl::Duration left = FenceDuration(lease) - unchanged_for;
    if (left <= absl::ZeroDuration()) {
      writer_.Write(Purpose::kUpkeep, lease, LeasePatch(ReleaseFencePatch(lease, env_.WallTime())));
      return;
    }
    reconcile_.RingWithin(left);
  }
  const std::string* label = FindLabel(lease.meta.labels, kStateLabel);
  if (label == nullptr || *label != StateName(state_)) {
    if (env_.Now() >= next_relabel_) {
      writer_.Write(Purpose::kUpkeep, lease, LeasePatch(StateLabelPatch(lease, state_)),
                    [this, written = state_] {
                      if (written == state_) next_relabel_ = env_.Now() + kRepairInterval;
                    });
      return;
    }
    reconcile_.RingBy(next_relabel_);
  }
  if (state_ != ShardState::kOrphaned || IsFence(lease) || deleted_ ||
      !(superseded_ || IsEmpty(kOrphanSearchInterval))) {
    return writer_.Rest();
  }
  // Logged now, because the watch may show the deletion, which ends this keeper, before the reply.
  if (writer_.Write(Purpose::kUpkeep, lease,
                    {.method = "DELETE", .body = DeleteLeaseOptions(lease)},
                    [this] { deleted_ = true; })) {
    env_.log().Info("Deleting an orphaned Lease",
                    {{"ring", context_.ring}, {"shard", key_.second}});
  }
}

bool LeaseKeeper::IsEmpty(absl::Duration interval) {
  if (search_turn_ != nullptr) return false;
  if (env_.Now() < next_search_) {
    reconcile_.RingBy(next_search_);
    return found_ == ShardObjects::kNone;
  }
  search_turn_ = context_.searches.Await([this, interval] {
    search_ = context_.callbacks.search(key_.second,
                                        [this, interval, began = env_.Now()](ShardObjects found) {
                                          found_ = found;
                                          searched_at_ = began;
                                          next_search_ = env_.Now() + interval;
                                          reconcile_.RingSoon();
                                          search_turn_.reset();
                                          search_.reset();
                                        });
  });
  return false;
}

}  // namespace sharder
