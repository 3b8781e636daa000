// What every kind of membership does: follow a ring's Leases, and publish what they amount to.
#pragma once

#include <string>
#include <vector>

#include "sharder/base/alarm.h"
#include "sharder/membership/membership.h"
#include "sharder/membership/missing_leases.h"
#include "sharder/membership/roster.h"

namespace sharder {

class LeaseMembership : public Membership {
 public:
  bool Configure(const RingSpec& spec) override;
  bool synced() const override { return synced_; }
  const std::vector<Shard>& shards() const override { return roster_.shards; }
  std::vector<Problem> Problems() const override { return roster_.problems; }
  std::string HowToStartShard() const override { return AdviceOnNoShard(spec_); }
  std::string WhyNotFenced(const std::string& shard) const override;

 protected:
  // `lease_duration` is assumed of a Lease that has never been seen.
  LeaseMembership(ApiClient& client, RingSpec spec, absl::Duration lease_duration,
                  Callbacks callbacks);

  // Called when the view or the spec has changed, and when a verdict runs out.
  virtual Roster JudgeLeases() = 0;
  // Says whether the renewal leaves the roster as it is. That keeps the cost of most renewals from
  // growing with the ring.
  virtual bool TakeRenewal(const Lease& /*lease*/) { return false; }
  // JudgeLeases calls this with the Leases that count.
  void NotePresent(const std::vector<const LeaseView::Entry*>& leases);
  void JudgeAgainAfter(const Verdict& verdict);

  RingSpec spec_;
  const Callbacks callbacks_;
  LeaseView view_;
  MissingLeases missing_;
  bool outdated_ = false;      // The view or the spec has changed since JudgeLeases.
  bool list_awaited_ = false;  // A RequestFence waits for one, so on_fenced follows JudgeLeases.

 private:
  void Invalidate();
  void Publish();

  Env& clock_;
  const absl::Duration lease_duration_;
  Instant judged_at_ = Instant::Past();
  Roster roster_;
  bool synced_ = false;
  Alarm publish_;
};

std::unique_ptr<Membership> NewFluxMembership(ApiClient& leases, const RingSpec& spec,
                                              Membership::Callbacks callbacks);

}  // namespace sharder
