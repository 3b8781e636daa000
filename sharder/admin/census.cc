#include "sharder/admin/census.h"

#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

void AddUnreconciled(Census::Unreconciled& unreconciled, const SurveyedObject& surveyed) {
  ++unreconciled.count;
  if (unreconciled.examples.size() == Census::kMaxExamples) return;
  unreconciled.examples.push_back({surveyed.site.cluster,
                                   surveyed.site.api(surveyed.resource).name(), surveyed.object.ns,
                                   surveyed.object.name});
}

}  // namespace

void Census::Add(const RingView& view, const SurveyedObject& surveyed) {
  const std::string shard(ShardOf(view, surveyed.object));
  Share discarded;
  const bool listed =
      !shard.empty() && (shards.contains(shard) || DeservesRow(view, shards.size(), shard));
  Share& share = listed ? shards[shard] : discarded;

  if (IsUnmanaged(surveyed.decision)) {
    ++unmanaged;
    ++share.unmanaged;
    return;
  }
  const bool main = surveyed.site.IsMain(surveyed.resource);
  ++(main ? share.main : share.controlled);
  if (surveyed.outcome.pinned && surveyed.outcome.shard == shard) ++share.pinned;
  if (view.IsAvailable(surveyed.outcome.shard)) ++shards[surveyed.outcome.shard].target;

  if (view.spec().moves_whole_families() && IsBetweenShards(view, surveyed.object) &&
      surveyed.decision.writes()) {
    ++between_shards;
    return;
  }
  if (shard.empty()) return AddUnreconciled(unassigned, surveyed);
  if (!view.IsAvailable(shard)) return AddUnreconciled(without_live_shard, surveyed);
  const bool drained = main && IsDraining(view, surveyed.object);
  if (drained) {
    ++draining;
    ++share.draining;
  }
  if (drained || surveyed.outcome.shard != shard) {
    ++moving;
  } else {
    ++(surveyed.outcome.held ? held : in_place);
  }
}

}  // namespace sharder
