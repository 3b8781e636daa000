#include "test/sim/model/policy.h"

#include "sharder/protocol/labels.h"
#include "sharder/protocol/ring.h"
#include "test/sim/draft.h"

namespace sharder::sim {

void CarryToNextShard(const Store& control, const std::string& ring, const StoredObject& before,
                      Draft& after) {
  const LabelKeys keys = LabelKeys::ForRing(ring);
  const JsonView labels = after.view()["metadata"]["labels"];
  const std::string next = labels[keys.next].string();
  const bool acknowledged = !before.label(keys.shard).empty() &&
                            before.label(keys.drain) == "true" &&
                            labels[keys.shard].view().empty() && labels[keys.drain].view().empty();
  const ObjectPtr stored = control.Get(RingResource(), "", ring);
  if (!acknowledged || next.empty() || !stored) return;
  const JsonView spec = stored->whole()["spec"];
  if (spec["admissionPolicy"].boolean() != true || spec["partitionBy"].view() == "RootOwner" ||
      !spec["childrenLeadTime"].view().empty()) {
    return;
  }
  Value& changed = after.Object(after.metadata(), "labels");
  EraseMember(changed, keys.next);
  after.SetString(changed, keys.shard, next);
}

}  // namespace sharder::sim
