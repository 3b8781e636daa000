// These vectors are frozen: if one of them changes, an upgrade moves users' objects.
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "sharder/placement/hash.h"
#include "sharder/placement/placement.h"
#include "sharder/placement/rendezvous.h"
#include "test/catch.h"

namespace sharder {
namespace {

struct Vector {
  std::vector<WeightedShard> shards;  // Written as "name" or "name*weight".
  std::string key;
  std::string hash;
  std::string owner;
};

std::vector<Vector> ReadVectors(absl::string_view file_name) {
  std::ifstream file(absl::StrCat(SHARDER_SOURCE_DIR "/test/unit/placement/", file_name));
  std::vector<Vector> vectors;
  std::string line;
  std::getline(file, line);  // The heading.
  while (std::getline(file, line)) {
    const std::vector<std::string> columns = absl::StrSplit(line, '\t');
    REQUIRE(columns.size() == 4);
    Vector& vector = vectors.emplace_back(Vector{{}, columns[1], columns[2], columns[3]});
    for (const absl::string_view shard : absl::StrSplit(columns[0], ',')) {
      const std::pair<std::string, std::string> parts = absl::StrSplit(shard, '*');
      vector.shards.push_back({parts.first, parts.second.empty() ? 1 : std::stoi(parts.second)});
    }
  }
  REQUIRE_FALSE(vectors.empty());
  return vectors;
}

TEST_CASE("the token ring places keys where the webhook sharder does") {
  for (const Vector& vector : ReadVectors("token-ring-vectors.tsv")) {
    CAPTURE(vector.key);
    CHECK(absl::StrCat(absl::Hex(Xxh64(vector.key), absl::kZeroPad16)) == vector.hash);
    CHECK(Placement::Build(Algorithm::kRing, vector.shards)->ShardFor(vector.key) == vector.owner);
  }
}

TEST_CASE("rendezvous hashing places keys where it always has") {
  for (const Vector& vector : ReadVectors("rendezvous-vectors.tsv")) {
    CAPTURE(vector.key);
    CHECK(absl::StrCat(Rendezvous::Hash(vector.key)) == vector.hash);
    CHECK(Placement::Build(Algorithm::kRendezvous, vector.shards)->ShardFor(vector.key) ==
          vector.owner);
  }
}

}  // namespace
}  // namespace sharder
