#include "sharder/placement/token_ring.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/placement/hash.h"

namespace sharder {
namespace {

constexpr int kTokensPerShard = 100;

}  // namespace

TokenRing::TokenRing(std::vector<WeightedShard> shards) : shards_(std::move(shards)) {
  tokens_.reserve(shards_.size() * kTokensPerShard);
  for (size_t shard = 0; shard < shards_.size(); ++shard) {
    for (int i = 0; i < kTokensPerShard; ++i) {
      tokens_.push_back({Xxh64(absl::StrCat(shards_[shard].name, i)), shard});
    }
  }
  // Tokens do collide: "shard-1" + "10" is "shard-11" + "0". The later name wins.
  std::sort(tokens_.begin(), tokens_.end(), [](const Token& a, const Token& b) {
    return a.hash != b.hash ? a.hash < b.hash : a.shard > b.shard;
  });
}

const std::string& TokenRing::ShardFor(absl::string_view key) const {
  const uint64_t hash = Xxh64(key);
  const auto next = std::partition_point(tokens_.begin(), tokens_.end(),
                                         [hash](const Token& token) { return token.hash < hash; });
  return shards_[(next == tokens_.end() ? tokens_.front() : *next).shard].name;
}

}  // namespace sharder
