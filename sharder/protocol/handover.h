// How a kind of shard lets go of objects: by acknowledging a drain, or, like Flux, not at all.
#pragma once

#include <memory>

#include "sharder/api/object.h"
#include "sharder/base/json.h"
#include "sharder/protocol/decision.h"
#include "sharder/protocol/labels.h"
#include "sharder/protocol/lease.h"
#include "sharder/protocol/ring.h"

namespace sharder {

// As it stands, for shards that speak the protocol: their acknowledgement says all there is to
// know.
class Handover {
 public:
  static std::shared_ptr<const Handover> For(const RingSpec& spec);
  explicit Handover(const RingSpec& spec)
      : keys_(LabelKeys::ForRing(spec.name)), grace_period_(spec.failover_grace_period) {}
  virtual ~Handover() = default;

  const LabelKeys& keys() const { return keys_; }
  // For how long a shard that has released its Lease keeps its objects.
  absl::Duration grace_period() const { return grace_period_; }
  // Whether a shard holds this Lease, however long ago it was renewed.
  virtual bool IsHeld(const Lease& lease) const { return IsHeldByShard(lease); }

  // What takes an object off a live shard: kDrain or kMove.
  virtual Action off_live_shard() const { return Action::kDrain; }
  // Whether an object leaves a live shard merely because the hash prefers another.
  virtual bool rebalances() const { return true; }
  // Whether an object is to have no shard.
  virtual bool Exempts(const ObjectMeta& /*object*/) const { return false; }

  // Whether each write must first pass Review, and be conditional on the version reviewed.
  virtual bool reviews_writes() const { return false; }
  // Returns `decision`, or the kWait or kLeave that the whole object calls for. `holder_running`
  // says whether a process may be reconciling it.
  virtual Decision Review(Decision decision, JsonView /*whole_object*/,
                          bool /*holder_running*/) const {
    return decision;
  }

 protected:
  LabelKeys keys_;
  absl::Duration grace_period_;
};

}  // namespace sharder
