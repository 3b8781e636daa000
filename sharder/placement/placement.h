// Maps a key to one of a set of shards.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace sharder {

enum class Algorithm { kRing, kRendezvous };

inline constexpr int kMaxShardWeight = 16;

struct WeightedShard {
  std::string name;
  int weight = 1;  // From 1 to kMaxShardWeight. Only kRendezvous heeds it.

  friend bool operator==(const WeightedShard&, const WeightedShard&) = default;
};

// Immutable. Both functions are frozen by test vectors, because an upgrade must move no object.
class Placement {
 public:
  // The order of `shards` does not matter. Their names are distinct.
  static std::shared_ptr<const Placement> Build(Algorithm algorithm,
                                                std::vector<WeightedShard> shards);
  virtual ~Placement() = default;

  // The name of the key's shard, or empty if there are no shards.
  virtual const std::string& ShardFor(absl::string_view key) const = 0;
};

}  // namespace sharder
