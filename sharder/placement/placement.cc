#include "sharder/placement/placement.h"

#include <algorithm>
#include <utility>

#include "sharder/placement/rendezvous.h"
#include "sharder/placement/token_ring.h"

namespace sharder {
namespace {

class NoShards final : public Placement {
 public:
  const std::string& ShardFor(absl::string_view /*key*/) const override { return none_; }

 private:
  std::string none_;
};

}  // namespace

std::shared_ptr<const Placement> Placement::Build(Algorithm algorithm,
                                                  std::vector<WeightedShard> shards) {
  if (shards.empty()) return std::make_shared<NoShards>();
  std::sort(shards.begin(), shards.end(),
            [](const WeightedShard& a, const WeightedShard& b) { return a.name < b.name; });
  if (algorithm == Algorithm::kRendezvous) return std::make_shared<Rendezvous>(shards);
  return std::make_shared<TokenRing>(std::move(shards));
}

}  // namespace sharder
