// How evenly rendezvous hashing spreads a million keys, and how few of them a join moves.
#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sharder/placement/placement.h"
#include "test/catch.h"

namespace sharder {
namespace {

constexpr int kKeyCount = 1'000'000;

// Names that count up are what a weak hash spreads badly, so three in four do.
const std::vector<std::string>& RealisticKeys() {
  static const std::vector<std::string> keys = [] {
    constexpr std::array<const char*, 5> kApps = {"web", "api", "db", "cache", "worker"};
    std::mt19937 random(1);
    std::vector<std::string> made;
    for (int i = 0; i < kKeyCount / 4; ++i) {
      made.push_back(absl::StrCat("/ConfigMap/default/object-", i));
      made.push_back(absl::StrCat("apps/Deployment/team-", i / 5, "/", kApps[i % 5]));
      made.push_back(absl::StrCat("eu-", i % 50, "/example.com/Site/project-", i / 50 % 100,
                                  "/site-", i / 5000));
      made.push_back(
          absl::StrCat("/Pod/shop/", kApps[i % 5], "-", i / 100, "-", absl::Hex(random())));
    }
    return made;
  }();
  return keys;
}

std::vector<WeightedShard> EqualShards(int count) {
  std::vector<WeightedShard> shards(count);
  for (int i = 0; i < count; ++i) shards[i].name = absl::StrCat("controller-", i);
  return shards;
}

std::map<std::string, int> CountKeys(Algorithm algorithm,
                                     const std::vector<WeightedShard>& shards) {
  const auto placement = Placement::Build(algorithm, shards);
  std::map<std::string, int> counts;
  for (const std::string& key : RealisticKeys()) ++counts[placement->ShardFor(key)];
  return counts;
}

double FullestOverMean(Algorithm algorithm, int shards) {
  int fullest = 0;
  for (const auto& shard : CountKeys(algorithm, EqualShards(shards))) {
    fullest = std::max(fullest, shard.second);
  }
  return static_cast<double>(fullest) * shards / kKeyCount;
}

TEST_CASE("the fullest shard is within 2% of its share, as it is not on the token ring",
          "[balance]") {
  const int shards = GENERATE(3, 10, 50);
  CAPTURE(shards);
  CHECK(FullestOverMean(Algorithm::kRendezvous, shards) <= 1.02);
  CHECK(FullestOverMean(Algorithm::kRing, shards) > 1.02);
}

TEST_CASE("each shard's share follows its weight") {
  const std::vector<WeightedShard> shards = {{"small", 1}, {"medium", 3}, {"large", 16}};
  const std::map<std::string, int> counts = CountKeys(Algorithm::kRendezvous, shards);
  for (const WeightedShard& shard : shards) {
    CAPTURE(shard.name);
    CHECK(counts.at(shard.name) == Approx(kKeyCount * shard.weight / 20).epsilon(0.02));
  }
}

TEST_CASE("a join moves within 2% of the fewest keys that it could", "[balance]") {
  const int shards = GENERATE(4, 11, 50);
  const auto before = Placement::Build(Algorithm::kRendezvous, EqualShards(shards - 1));
  const auto after = Placement::Build(Algorithm::kRendezvous, EqualShards(shards));
  const auto moved = std::count_if(
      RealisticKeys().begin(), RealisticKeys().end(),
      [&](const std::string& key) { return before->ShardFor(key) != after->ShardFor(key); });
  CAPTURE(shards);
  CHECK(moved == Approx(kKeyCount / shards).epsilon(0.02));
}

}  // namespace
}  // namespace sharder
