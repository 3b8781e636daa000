// Consistent hashing on a ring of tokens, as kubernetes-controller-sharding places objects.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "sharder/placement/placement.h"

namespace sharder {

class TokenRing final : public Placement {
 public:
  // `shards` is sorted by name and not empty.
  explicit TokenRing(std::vector<WeightedShard> shards);

  const std::string& ShardFor(absl::string_view key) const override;

 private:
  struct Token {
    uint64_t hash;
    size_t shard;
  };

  std::vector<WeightedShard> shards_;
  std::vector<Token> tokens_;  // By hash; among equal hashes, the winner first.
};

}  // namespace sharder
