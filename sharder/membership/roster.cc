#include "sharder/membership/roster.h"

#include <map>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"
#include "sharder/protocol/flux.h"
#include "sharder/protocol/labels.h"

namespace sharder {
namespace {

Shard MakeShard(const std::string& name, const Lease& lease, const Verdict& verdict) {
  return {.name = name,
          .state = verdict.state,
          .away = verdict.away,
          .cordoned = lease.cordoned,
          .weight = lease.weight.value_or(1),
          .lease_namespace = lease.meta.ns,
          .lease_name = lease.meta.name,
          .lease_uid = lease.meta.uid};
}

}  // namespace

Roster NativeRoster(const RingSpec& ring, const std::vector<JudgedLease>& leases,
                    const std::function<void(const Lease&, const Problem&)>& on_complaint) {
  Roster roster;
  // The roster keeps the last complaint about each Lease.
  const auto complain = [&](const Lease& lease, const auto&... complaint) {
    const std::string name = QualifiedName(lease.meta.ns, lease.meta.name);
    if (!roster.problems.empty() && roster.problems.back().object == name) {
      roster.problems.pop_back();
    }
    roster.problems.push_back({.kind = ProblemKind::kInvalidLease,
                               .message = absl::StrCat("Lease ", Quoted(name), " ", complaint...),
                               .resource = LeaseResource().name().ToString(),
                               .object = name});
    if (on_complaint) on_complaint(lease, roster.problems.back());
  };

  std::map<std::string, Shard> shards;
  for (const auto& [lease, verdict] : leases) {
    if (const absl::string_view why = WhyNoShard(ring, lease.meta); !why.empty()) {
      complain(lease, "is left out: ", why);
      continue;
    }
    if (!lease.weight) {
      complain(lease, "has weight 1, because the annotation ", kWeightAnnotation,
               " must be a whole number from 1 to ", kMaxShardWeight);
    }
    if (const std::string why = WhyWrongHolder(lease); !why.empty()) complain(lease, why);
    const Shard shard = MakeShard(lease.meta.name, lease, verdict);
    const auto [known, first] = shards.try_emplace(shard.name, shard);
    if (first) continue;
    if (IsAvailable(shard.state) && IsAvailable(known->second.state)) {
      complain(lease, "names the same shard as the one in namespace ",
               Quoted(known->second.lease_namespace),
               ", so two processes may reconcile its objects; rename one");
    }
    if (shard.state < known->second.state) known->second = shard;
  }
  for (auto& [name, shard] : shards) roster.shards.push_back(std::move(shard));
  return roster;
}

Roster FluxRoster(const FluxSpec& flux, const std::vector<JudgedLease>& leases) {
  Roster roster;
  for (const std::string& name : flux.shards) {
    const Lease expected{.meta = {.ns = flux.ns, .name = FluxLeaseName(flux, name)}};
    const auto found = absl::c_find_if(leases, [&](const JudgedLease& each) {
      return each.lease.meta.name == expected.meta.name;
    });
    if (found != leases.end()) {
      roster.shards.push_back(MakeShard(name, found->lease, found->verdict));
      continue;
    }
    roster.shards.push_back(MakeShard(name, expected, {ShardState::kDead}));
    roster.problems.push_back(
        {ProblemKind::kLeaseMissing,
         absl::StrCat("shard ", Quoted(name), " has no Lease ",
                      Quoted(QualifiedName(expected.meta.ns, expected.meta.name)), "; run ",
                      flux.controller, " with --enable-leader-election and exactly ",
                      "--watch-label-selector=", FluxSelector(name))});
  }
  if (FluxInstances::Of(flux, leases).running.contains(FluxLeasePrefix(flux))) {
    roster.problems.push_back(
        {ProblemKind::kInvalidLease,
         absl::StrCat("an instance of ", flux.controller, " runs with no selector, ",
                      "and reconciles every object beside its shard; run it with ",
                      "--watch-label-selector=!", kFluxShardLabel)});
  }
  return roster;
}

FluxInstances FluxInstances::Of(const FluxSpec& flux, const std::vector<JudgedLease>& leases) {
  FluxInstances instances;
  for (const auto& [lease, verdict] : leases) {
    if (absl::StartsWith(lease.meta.name, FluxLeasePrefix(flux)) && IsAvailable(verdict.state) &&
        IsHeldByFlux(lease.spec)) {
      instances.running.insert(lease.meta.name);
    }
  }
  instances.outsiders = instances.running;
  for (const std::string& shard : flux.shards)
    instances.outsiders.erase(FluxLeaseName(flux, shard));
  return instances;
}

bool FluxInstances::MayBeRunning(const FluxSpec& flux, const std::string& shard) const {
  if (!shard.empty()) return running.contains(FluxLeaseName(flux, shard));
  // The main instance's selector is not ours to know, so any instance that is no shard may be it.
  return !outsiders.empty();
}

std::string AdviceOnNoShard(const RingSpec& ring) {
  if (ring.flux) return "start those in spec.flux.shards";
  return absl::StrCat("start one that holds a Lease with the label ", kRingLabel, "=", ring.name);
}

}  // namespace sharder
