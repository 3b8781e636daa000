#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sharder/placement/placement.h"
#include "test/catch.h"

namespace sharder {
namespace {

// Shards and keys that a seed decides.
struct RandomRing {
  explicit RandomRing(unsigned seed) : random(seed) {
    const size_t count = 2 + random() % 12;
    // Numbered names make tokens collide, as "shard-1" and "shard-11" do.
    const std::string stem = random() % 2 == 0 ? "shard-" : absl::StrCat("pod-", random(), "-");
    for (size_t i = 0; i < count; ++i) {
      shards.push_back({absl::StrCat(stem, i), static_cast<int>(1 + random() % kMaxShardWeight)});
    }
    std::shuffle(shards.begin(), shards.end(), random);
    keys.resize(200);
    for (std::string& key : keys) {
      key.resize(random() % 300);
      for (char& byte : key) byte = static_cast<char>(random());
    }
  }

  std::mt19937 random;
  std::vector<WeightedShard> shards;
  std::vector<std::string> keys;
};

// The keys whose shard differs between the two, other than by leaving `shard`.
int CountStrayMoves(const RandomRing& ring, const Placement& before, const Placement& after,
                    const std::string& shard) {
  int strays = 0;
  for (const std::string& key : ring.keys) {
    const std::string& from = before.ShardFor(key);
    if (from != shard && from != after.ShardFor(key)) ++strays;
  }
  return strays;
}

TEST_CASE("with no shards, a key has no shard") {
  const Algorithm algorithm = GENERATE(Algorithm::kRing, Algorithm::kRendezvous);
  CHECK(Placement::Build(algorithm, {})->ShardFor("key").empty());
}

TEST_CASE("the order of shards does not matter") {
  const Algorithm algorithm = GENERATE(Algorithm::kRing, Algorithm::kRendezvous);
  RandomRing ring(GENERATE(range(0U, 50U)));
  const auto before = Placement::Build(algorithm, ring.shards);
  std::reverse(ring.shards.begin(), ring.shards.end());
  CHECK(CountStrayMoves(ring, *before, *Placement::Build(algorithm, ring.shards), "") == 0);
}

TEST_CASE("a shard that leaves gives up its own keys and moves no others") {
  const Algorithm algorithm = GENERATE(Algorithm::kRing, Algorithm::kRendezvous);
  RandomRing ring(GENERATE(range(0U, 50U)));
  const auto before = Placement::Build(algorithm, ring.shards);
  const std::string gone = ring.shards.back().name;
  ring.shards.pop_back();
  const auto after = Placement::Build(algorithm, ring.shards);
  CHECK(CountStrayMoves(ring, *before, *after, gone) == 0);
  CHECK(std::none_of(ring.keys.begin(), ring.keys.end(),
                     [&](const std::string& key) { return after->ShardFor(key) == gone; }));
}

TEST_CASE("a shard that loses weight gives up keys and moves no others") {
  RandomRing ring(GENERATE(range(0U, 50U)));
  ring.shards.back().weight = kMaxShardWeight;
  const auto before = Placement::Build(Algorithm::kRendezvous, ring.shards);
  ring.shards.back().weight = 1;
  const auto after = Placement::Build(Algorithm::kRendezvous, ring.shards);
  CHECK(CountStrayMoves(ring, *before, *after, ring.shards.back().name) == 0);
  CHECK(CountStrayMoves(ring, *before, *after, "") > 0);
}

TEST_CASE("the token ring takes no heed of weights") {
  RandomRing ring(1);
  const auto weighted = Placement::Build(Algorithm::kRing, ring.shards);
  for (WeightedShard& shard : ring.shards) shard.weight = 1;
  const auto unweighted = Placement::Build(Algorithm::kRing, ring.shards);
  CHECK(CountStrayMoves(ring, *weighted, *unweighted, "") == 0);
}

}  // namespace
}  // namespace sharder
