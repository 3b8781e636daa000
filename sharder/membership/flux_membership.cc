// Membership for unmodified Flux controllers, read from their election Leases and never written.
#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "sharder/base/alarm.h"
#include "sharder/base/text.h"
#include "sharder/membership/absences.h"
#include "sharder/membership/membership.h"
#include "sharder/protocol/flux.h"

namespace sharder {
namespace {

class FluxMembership : public Membership {
 public:
  FluxMembership(ApiClient& client, const RingSpec& spec, Callbacks callbacks)
      : env_(client.env()),
        flux_(spec.flux.value_or(FluxSpec())),
        grace_period_(spec.failover_grace_period),
        callbacks_(std::move(callbacks)),
        view_(client, {.resource = LeaseResource(), .ns = flux_.ns},
              [this] { evaluate_.RingSoon(); }),
        absences_(env_, view_, kFluxLeaseDuration),
        evaluate_(env_, [this] { Evaluate(); }) {}

  void Configure(const RingSpec& spec) override {
    flux_ = spec.flux.value_or(FluxSpec());
    grace_period_ = spec.failover_grace_period;
    evaluate_.RingSoon();
  }

  bool synced() const override { return synced_; }
  const std::vector<Shard>& shards() const override { return shards_; }

  std::vector<Problem> Problems() const override {
    std::vector<Problem> problems;
    if (std::optional<Problem> problem = view_.problem()) problems.push_back(*std::move(problem));
    for (const Shard& shard : shards_) {
      if (!shard.lease_uid.empty()) continue;
      problems.push_back(
          {ProblemKind::kLeaseMissing,
           absl::StrCat("shard ", Quoted(shard.name), " has no Lease ",
                        Quoted(QualifiedName(flux_.ns, shard.lease_name)), "; run ",
                        flux_.controller, " with --enable-leader-election and exactly ",
                        "--watch-label-selector=", FluxSelector(shard.name))});
    }
    if (unfiltered_) {
      problems.push_back(
          {ProblemKind::kInvalidLease,
           absl::StrCat("an instance of ", flux_.controller, " runs with no selector, ",
                        "and reconciles every object beside its shard; run it with ",
                        "--watch-label-selector=!", kFluxShardLabel)});
    }
    return problems;
  }

  // An instance that runs but is not listed is cleared too: Review waits until it is idle.
  bool IsFenced(const std::string& shard) const override {
    const std::string lease = FluxLeaseName(flux_, shard);
    if (!instances_.contains(lease)) return absences_.IsClear(lease);
    return view_.IsConfirmed(Instant::Past());
  }

  bool RequestFence(const std::string& shard, const std::string& /*cluster*/) override {
    const std::string lease = FluxLeaseName(flux_, shard);
    const bool clear =
        instances_.contains(lease) ? view_.Confirm(Instant::Past()) : absences_.Clear(lease);
    awaited_ = awaited_ || !clear;
    return clear;
  }

  void NoteProgress(const std::string& /*shard*/, const std::string& /*cluster*/) override {}

  bool MayBeRunning(const std::string& shard) const override {
    if (!shard.empty()) return IsRunning(FluxLeaseName(flux_, shard));
    // The main instance's selector is not ours to know, so any instance that is no shard may be it.
    return std::any_of(instances_.begin(), instances_.end(), [this](const auto& entry) {
      const auto is_it = [&](const Shard& listed) { return listed.lease_name == entry.first; };
      return IsRunning(entry.first) && std::none_of(shards_.begin(), shards_.end(), is_it);
    });
  }

 private:
  struct Instance {
    Verdict verdict;
    LeaseSpec judged;
    Instant suspected = Instant::Future();
  };

  bool IsRunning(const std::string& lease_name) const {
    const auto instance = instances_.find(lease_name);
    return instance != instances_.end() && IsAvailable(instance->second.verdict.state) &&
           !instance->second.judged.holder.empty();
  }

  // With no fence to fail on a stale version, a fresh list must bear out a death. That verdict then
  // stands until the Lease changes.
  Instance JudgeInstance(const LeaseView::Entry& entry, const Instance* before) {
    const bool unchanged = before != nullptr && before->judged == entry.lease.spec;
    if (unchanged && !IsAvailable(before->verdict.state)) return *before;
    Instance instance{JudgeFlux(entry.lease, view_.UnchangedFor(entry), grace_period_),
                      entry.lease.spec};
    if (view_.current()) evaluate_.RingWithin(instance.verdict.holds_for);
    if (IsAvailable(instance.verdict.state)) return instance;
    instance.suspected = std::min(unchanged ? before->suspected : Instant::Future(), env_.Now());
    if (!view_.Confirm(instance.suspected)) instance.verdict = {ShardState::kUncertain, true};
    return instance;
  }

  void Evaluate() {
    std::map<std::string, Instance> instances;
    for (const auto& [key, entry] : view_.leases()) {
      const std::string& name = key.second;
      if (!absl::StartsWith(name, FluxLeasePrefix(flux_))) continue;
      const auto before = instances_.find(name);
      instances[name] =
          JudgeInstance(entry, before == instances_.end() ? nullptr : &before->second);
      absences_.NotePresent(name, entry.lease.spec.duration);
    }
    instances_ = std::move(instances);

    std::vector<Shard> roster;
    for (const std::string& name : flux_.shards) roster.push_back(DescribeShard(name));
    const auto state = std::make_tuple(view_.synced(), view_.problem().has_value(),
                                       IsRunning(FluxLeasePrefix(flux_)));
    const bool changed =
        roster != shards_ || state != std::tie(synced_, view_failing_, unfiltered_);
    shards_ = std::move(roster);
    std::tie(synced_, view_failing_, unfiltered_) = state;
    if (changed) callbacks_.on_change();
    if (std::exchange(awaited_, false)) callbacks_.on_fenced();
  }

  Shard DescribeShard(const std::string& name) const {
    Shard shard{.name = name,
                .state = ShardState::kDead,
                .lease_namespace = flux_.ns,
                .lease_name = FluxLeaseName(flux_, name)};
    const auto entry = view_.leases().find({flux_.ns, shard.lease_name});
    if (entry == view_.leases().end()) return shard;
    const Lease& lease = entry->second.lease;
    const Verdict& verdict = instances_.at(shard.lease_name).verdict;
    shard.state = verdict.state;
    shard.away = verdict.away;
    shard.cordoned = lease.cordoned;
    shard.weight = lease.weight.value_or(1);
    shard.lease_uid = lease.meta.uid;
    return shard;
  }

  Env& env_;
  FluxSpec flux_;
  absl::Duration grace_period_;
  Callbacks callbacks_;
  LeaseView view_;
  Absences absences_;  // By the Lease's name.

  std::map<std::string, Instance> instances_;  // All of the controller's, by the Lease's name.
  std::vector<Shard> shards_;
  bool synced_ = false;
  bool view_failing_ = false;
  bool unfiltered_ = false;  // An instance with no selector is running.
  bool awaited_ = false;
  Alarm evaluate_;
};

}  // namespace

std::unique_ptr<Membership> Membership::ForFlux(ApiClient& leases, const RingSpec& spec,
                                                Callbacks callbacks) {
  return std::make_unique<FluxMembership>(leases, spec, std::move(callbacks));
}

}  // namespace sharder
