// Membership for unmodified Flux controllers, read from their election Leases and never written.
#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "sharder/membership/lease_membership.h"
#include "sharder/protocol/flux.h"

namespace sharder {
namespace {

class FluxMembership : public LeaseMembership {
 public:
  FluxMembership(ApiClient& client, const RingSpec& spec, Callbacks callbacks)
      : LeaseMembership(client, spec, kFluxLeaseDuration, std::move(callbacks)),
        env_(client.env()) {}

  // Objects may also leave an instance that runs but is not listed: Review waits until it is idle.
  bool IsFenced(const std::string& shard) const override {
    const std::string lease = FluxLeaseName(flux(), shard);
    return instances_.contains(lease) ? view_.IsConfirmed(Instant::Past()) : missing_.IsGone(lease);
  }

  bool RequestFence(const std::string& shard, const std::string& /*cluster*/) override {
    const std::string lease = FluxLeaseName(flux(), shard);
    const bool fenced =
        instances_.contains(lease) ? view_.Confirm(Instant::Past()) : missing_.ConfirmGone(lease);
    if (!fenced) list_awaited_ = true;
    return fenced;
  }

  void NoteProgress(const std::string& /*shard*/, const std::string& /*cluster*/) override {}

  bool MayBeRunning(const std::string& shard) const override {
    return running_.MayBeRunning(flux(), shard);
  }

 private:
  struct Instance {
    Verdict verdict;
    LeaseSpec judged;
    Instant suspected = Instant::Future();
  };

  const FluxSpec& flux() const { return *spec_.flux; }

  Roster JudgeLeases() override {
    std::map<std::string, Instance> instances;
    std::vector<const LeaseView::Entry*> present;
    std::vector<JudgedLease> judged;
    for (const auto& [key, entry] : view_.leases()) {
      const std::string& name = key.second;
      if (!absl::StartsWith(name, FluxLeasePrefix(flux()))) continue;
      const auto before = instances_.find(name);
      instances[name] =
          JudgeInstance(entry, before == instances_.end() ? nullptr : &before->second);
      present.push_back(&entry);
      judged.push_back({entry.lease, instances[name].verdict});
    }
    NotePresent(present);
    instances_ = std::move(instances);
    NoteRunning(FluxInstances::Of(flux(), judged));
    return FluxRoster(flux(), judged);
  }

  // A review depends on whether an instance runs, so what it has held back is looked at again.
  void NoteRunning(FluxInstances now) {
    const FluxInstances before = std::exchange(running_, std::move(now));
    if (before.running != running_.running) list_awaited_ = true;
    if (before.outsiders != running_.outsiders && callbacks_.on_outsiders_changed) {
      callbacks_.on_outsiders_changed();
    }
  }

  // With no fence to fail on a stale version, a fresh list must bear out a death. That verdict then
  // stands until the Lease changes.
  Instance JudgeInstance(const LeaseView::Entry& entry, const Instance* before) {
    const bool unchanged = before != nullptr && before->judged == entry.lease.spec;
    if (unchanged && !IsAvailable(before->verdict.state)) return *before;
    Instance instance{
        JudgeFlux(entry.lease, view_.UnchangedFor(entry), spec_.failover_grace_period),
        entry.lease.spec};
    JudgeAgainAfter(instance.verdict);
    if (IsAvailable(instance.verdict.state)) return instance;
    instance.suspected = std::min(unchanged ? before->suspected : Instant::Future(), env_.Now());
    if (!view_.Confirm(instance.suspected)) instance.verdict = {ShardState::kUncertain, true};
    return instance;
  }

  Env& env_;
  std::map<std::string, Instance> instances_;  // All of the controller's, by the Lease's name.
  FluxInstances running_;
};

}  // namespace

std::unique_ptr<Membership> NewFluxMembership(ApiClient& leases, const RingSpec& spec,
                                              Membership::Callbacks callbacks) {
  return std::make_unique<FluxMembership>(leases, spec, std::move(callbacks));
}

}  // namespace sharder
