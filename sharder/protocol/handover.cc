#include "sharder/protocol/handover.h"

#include "sharder/protocol/flux.h"

namespace sharder {
namespace {

// For shards that speak the protocol. Their acknowledgement says all there is to know.
class DrainHandover : public Handover {
 public:
  explicit DrainHandover(const RingSpec& spec)
      : keys_(LabelKeys::ForRing(spec.name)), grace_period_(spec.failover_grace_period) {}

  const LabelKeys& keys() const override { return keys_; }
  bool IsHeld(const Lease& lease) const override { return IsHeldByShard(lease); }
  absl::Duration grace_period() const override { return grace_period_; }
  Action off_live_shard() const override { return Action::kDrain; }
  bool rebalances() const override { return true; }
  bool Exempts(const ObjectMeta& /*object*/) const override { return false; }
  bool reviews_writes() const override { return false; }
  Decision Review(Decision decision, JsonView /*whole_object*/,
                  bool /*holder_running*/) const override {
    return decision;
  }

 private:
  LabelKeys keys_;
  absl::Duration grace_period_;
};

}  // namespace

std::shared_ptr<const Handover> Handover::For(const RingSpec& spec) {
  if (spec.flux) return NewFluxHandover(spec);
  return std::make_shared<DrainHandover>(spec);
}

}  // namespace sharder
