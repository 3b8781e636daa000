#include "sharder/admin/census.h"

#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

void AddNeglected(Census::Neglected& neglected, const Sighting& sighting) {
  ++neglected.count;
  if (neglected.examples.size() == Census::kMaxExamples) return;
  neglected.examples.push_back({sighting.site.cluster, sighting.site.api(sighting.resource).name(),
                                sighting.object.ns, sighting.object.name});
}

}  // namespace

void Census::Add(const RingView& view, const Sighting& sighting) {
  const std::string shard(ShardOf(view, sighting.object));
  Share discarded;
  const bool listed =
      !shard.empty() && (shards.contains(shard) || DeservesRow(view, shards.size(), shard));
  Share& share = listed ? shards[shard] : discarded;

  if (IsUnmanaged(sighting.decision)) {
    ++unmanaged;
    ++share.unmanaged;
    return;
  }
  const bool main = sighting.site.IsMain(sighting.resource);
  ++(main ? share.main : share.controlled);
  if (sighting.pinned && sighting.destination == shard) ++share.pinned;
  if (view.IsAvailable(sighting.destination)) ++shards[sighting.destination].target;

  if (shard.empty()) return AddNeglected(unassigned, sighting);
  if (!view.IsAvailable(shard)) return AddNeglected(without_live_shard, sighting);
  const bool drained = main && IsDraining(view, sighting.object);
  if (drained) {
    ++draining;
    ++share.draining;
  }
  if (drained || sighting.destination != shard) {
    ++moving;
  } else {
    ++(sighting.held ? held : in_place);
  }
}

}  // namespace sharder
