#include "sharder/protocol/ring_view.h"

#include <algorithm>

namespace sharder {

RingView::RingView(RingSpec spec, std::vector<Shard> shards, const RingView* previous)
    : spec_(std::move(spec)), shards_(std::move(shards)), handover_(Handover::For(spec_)) {
  std::sort(shards_.begin(), shards_.end(),
            [](const Shard& a, const Shard& b) { return a.name < b.name; });
  const bool heed_cordons = std::any_of(shards_.begin(), shards_.end(), [](const Shard& shard) {
    return sharder::IsAvailable(shard.state) && !shard.cordoned;
  });
  for (const Shard& shard : shards_) {
    if (!sharder::IsAvailable(shard.state)) continue;
    available_.push_back(shard.name);
    if (heed_cordons && shard.cordoned) continue;
    placed_.push_back({shard.name, spec_.algorithm == Algorithm::kRendezvous ? shard.weight : 1});
  }
  const bool unchanged = previous != nullptr && previous->spec_.algorithm == spec_.algorithm &&
                         previous->placed_ == placed_;
  placement_ = unchanged ? previous->placement_ : Placement::Build(spec_.algorithm, placed_);
}

const Shard* RingView::Find(absl::string_view shard) const {
  const auto found = std::partition_point(shards_.begin(), shards_.end(),
                                          [&](const Shard& other) { return other.name < shard; });
  return found != shards_.end() && found->name == shard ? &*found : nullptr;
}

bool RingView::IsAvailable(absl::string_view shard) const {
  return std::binary_search(available_.begin(), available_.end(), shard);
}

bool RingView::IsPlaced(absl::string_view shard) const {
  const auto found =
      std::partition_point(placed_.begin(), placed_.end(),
                           [&](const WeightedShard& other) { return other.name < shard; });
  return found != placed_.end() && found->name == shard;
}

}  // namespace sharder
