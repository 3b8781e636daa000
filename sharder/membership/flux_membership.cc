// Membership for unmodified Flux controllers, read from their election Leases and never written.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "sharder/base/text.h"
#include "sharder/membership/lease_membership.h"
#include "sharder/protocol/flux.h"

namespace sharder {
namespace {

class FluxMembership : public LeaseMembership {
 public:
  FluxMembership(ApiClient& client, const RingSpec& spec, Callbacks callbacks)
      : LeaseMembership(client, spec, kFluxLeaseDuration, std::move(callbacks)),
        env_(client.env()) {}

  std::string HowToStartShard() const override { return "start those in spec.flux.shards"; }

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
    if (!shard.empty()) return IsRunning(FluxLeaseName(flux(), shard));
    // The main instance's selector is not ours to know, so any instance that is no shard may be it.
    return !outsiders_.empty();
  }

 private:
  struct Instance {
    Verdict verdict;
    LeaseSpec judged;
    Instant suspected = Instant::Future();
  };

  const FluxSpec& flux() const { return *spec_.flux; }

  bool IsRunning(const std::string& lease_name) const {
    const auto instance = instances_.find(lease_name);
    return instance != instances_.end() && IsAvailable(instance->second.verdict.state) &&
           IsHeldByFlux(instance->second.judged);
  }

  Roster JudgeLeases() override {
    std::map<std::string, Instance> instances;
    std::vector<const LeaseView::Entry*> present;
    for (const auto& [key, entry] : view_.leases()) {
      const std::string& name = key.second;
      if (!absl::StartsWith(name, FluxLeasePrefix(flux()))) continue;
      const auto before = instances_.find(name);
      instances[name] =
          JudgeInstance(entry, before == instances_.end() ? nullptr : &before->second);
      present.push_back(&entry);
    }
    NotePresent(present);
    instances_ = std::move(instances);

    Roster roster;
    for (const std::string& name : flux().shards) AddShard(name, roster);
    NoteRunning(roster);
    if (IsRunning(FluxLeasePrefix(flux()))) {
      roster.problems.push_back(
          {ProblemKind::kInvalidLease,
           absl::StrCat("an instance of ", flux().controller, " runs with no selector, ",
                        "and reconciles every object beside its shard; run it with ",
                        "--watch-label-selector=!", kFluxShardLabel)});
    }
    return roster;
  }

  // A review depends on whether an instance runs, so what it has held back is looked at again.
  void NoteRunning(const Roster& roster) {
    std::set<std::string> running;
    for (const auto& [name, instance] : instances_) {
      if (IsRunning(name)) running.insert(name);
    }
    if (std::exchange(running_, running) != running) list_awaited_ = true;
    for (const Shard& shard : roster.shards) running.erase(shard.lease_name);
    if (std::exchange(outsiders_, running) != running && callbacks_.on_outsiders_changed) {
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

  void AddShard(const std::string& name, Roster& roster) const {
    const Lease expected{.meta = {.ns = flux().ns, .name = FluxLeaseName(flux(), name)}};
    const auto entry = view_.leases().find({expected.meta.ns, expected.meta.name});
    if (entry != view_.leases().end()) {
      const Verdict& verdict = instances_.at(expected.meta.name).verdict;
      return roster.shards.push_back(MakeShard(name, entry->second.lease, verdict));
    }
    roster.shards.push_back(MakeShard(name, expected, {ShardState::kDead}));
    roster.problems.push_back(
        {ProblemKind::kLeaseMissing,
         absl::StrCat("shard ", Quoted(name), " has no Lease ",
                      Quoted(QualifiedName(expected.meta.ns, expected.meta.name)), "; run ",
                      flux().controller, " with --enable-leader-election and exactly ",
                      "--watch-label-selector=", FluxSelector(name))});
  }

  Env& env_;
  std::map<std::string, Instance> instances_;  // All of the controller's, by the Lease's name.
  std::set<std::string> running_;
  std::set<std::string> outsiders_;  // Those that run, and are not listed shards.
};

}  // namespace

std::unique_ptr<Membership> NewFluxMembership(ApiClient& leases, const RingSpec& spec,
                                              Membership::Callbacks callbacks) {
  return std::make_unique<FluxMembership>(leases, spec, std::move(callbacks));
}

}  // namespace sharder
