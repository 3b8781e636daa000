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

class RingView;

class Handover {
 public:
  static std::shared_ptr<const Handover> For(const RingSpec& spec);
  virtual ~Handover() = default;

  virtual const LabelKeys& keys() const = 0;

  // Whether a shard holds this Lease, however long ago it was renewed.
  virtual bool IsHeld(const Lease& lease) const = 0;
  // For how long a shard that has released its Lease keeps its objects.
  virtual absl::Duration grace_period() const = 0;

  // What takes an object off a live shard: kDrain or kMove.
  virtual Action off_live_shard() const = 0;
  // Whether an object leaves a live shard merely because the hash prefers another.
  virtual bool rebalances() const = 0;
  // Whether an object is never to be touched.
  virtual bool Exempts(const ObjectMeta& object) const = 0;

  // Whether each write must first pass Review, and be conditional on the version reviewed.
  virtual bool reviews_writes() const = 0;
  // Returns `decision`, or the kWait or kLeave that the whole object calls for. `holder_running`
  // says whether a process may be reconciling it.
  virtual Decision Review(Decision decision, JsonView whole_object, bool holder_running) const = 0;
};

}  // namespace sharder
