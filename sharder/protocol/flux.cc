#include "sharder/protocol/flux.h"

#include <openssl/sha.h>

#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sharder/protocol/flux_object.h"

namespace sharder {
namespace {

// A rollout is not a death, so there always is one.
absl::Duration FluxGracePeriod(absl::Duration configured) {
  return configured == absl::ZeroDuration() ? kFluxLeaseDuration : configured;
}

// Flux cannot be asked to let go, so the best we can do is to take an object while it is idle.
class FluxHandover : public Handover {
 public:
  explicit FluxHandover(const RingSpec& spec)
      : Handover(spec),
        flux_(spec.flux.value_or(FluxSpec())),
        of_kustomizations_(absl::c_any_of(spec.resources, [](const RingResourceSpec& resource) {
          return resource.name.group == "kustomize.toolkit.fluxcd.io";
        })) {
    keys_.shard = std::string(kFluxShardLabel);
    grace_period_ = FluxGracePeriod(grace_period_);
  }

  bool IsHeld(const Lease& lease) const override { return IsHeldByFlux(lease.spec); }
  Action off_live_shard() const override { return Action::kMove; }
  bool rebalances() const override { return flux_.rebalance; }

  // Flux's own sync deploys the shards, so it must not depend on one. `flux bootstrap` names it
  // after the namespace.
  bool Exempts(const ObjectMeta& object) const override {
    if (object.ns != flux_.ns) return false;
    return object.name == flux_.ns || object.name == "flux-system" ||
           (of_kustomizations_ && IsFluxSync(object));
  }

  bool reviews_writes() const override { return true; }
  Decision Review(Decision decision, JsonView whole_object, bool holder_running) const override {
    const auto instead = [&](Action action, Reason reason) {
      return Decision{action, reason, decision.from, decision.to};
    };
    if (!decision.writes()) return decision;
    if (!MayChangeLabel(whole_object, holder_running)) {
      return instead(Action::kLeave, Reason::kForeignLabel);
    }
    if (!holder_running) return decision;
    if (!whole_object["metadata"]["deletionTimestamp"].is_null()) {
      return instead(Action::kLeave, Reason::kTerminating);
    }
    if (IsFluxReconciling(whole_object)) return instead(Action::kWait, Reason::kReconciling);
    return decision;
  }

 private:
  // A label of uncertain origin is taken for ours, unless it may be for a dedicated instance.
  bool MayChangeLabel(JsonView object, bool holder_running) const {
    const LabelOrigin origin = OriginOfFluxLabel(object);
    if (origin == LabelOrigin::kSharder) return true;
    if (origin == LabelOrigin::kChosen) return false;
    const absl::string_view shard = object["metadata"]["labels"][kFluxShardLabel].view();
    // `sharderctl unlabel` runs after the ring is gone, and knows no shards.
    if (shard.empty() || flux_.shards.empty() || absl::c_linear_search(flux_.shards, shard)) {
      return true;
    }
    // After a restore, a dedicated instance may not have started yet.
    return origin == LabelOrigin::kUnrecorded && !holder_running;
  }

  FluxSpec flux_;
  bool of_kustomizations_;
};

}  // namespace

std::string FluxSelector(absl::string_view shard) {
  return absl::StrCat(kFluxShardLabel, "=", shard);
}

std::string FluxLeasePrefix(const FluxSpec& flux) {
  return absl::StrCat(flux.controller, "-leader-election");
}

std::string FluxLeaseName(const FluxSpec& flux, absl::string_view shard) {
  const std::string selector = FluxSelector(shard);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(selector.data()), selector.size(), hash.data());
  return absl::StrFormat("%s-%02x%02x%02x%02x", FluxLeasePrefix(flux), hash[0], hash[1], hash[2],
                         hash[3]);
}

Verdict JudgeFlux(const Lease& lease, absl::Duration unchanged_for, absl::Duration grace_period) {
  if (IsHeldByFlux(lease.spec)) {
    const Verdict verdict = JudgeHeld(lease.spec.duration, unchanged_for, grace_period);
    return verdict.state == ShardState::kUncertain ? Verdict{ShardState::kDead} : verdict;
  }
  grace_period = FluxGracePeriod(grace_period);
  if (unchanged_for >= grace_period) return {ShardState::kDead};
  return {ShardState::kExpired, true, grace_period - unchanged_for};
}

std::shared_ptr<const Handover> Handover::For(const RingSpec& spec) {
  return spec.flux ? std::make_shared<FluxHandover>(spec) : std::make_shared<Handover>(spec);
}

}  // namespace sharder
