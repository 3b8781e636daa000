// Weighted rendezvous hashing, in arithmetic that an admission policy can repeat in CEL.
//
// CEL has no hash function, its integers fail on overflow, and each step that it interprets costs
// the API server time. So a key is not read byte by byte: library calls spell it in decimal digits,
// which are then read 18 at a time. A shard's score takes one multiplication.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "sharder/placement/placement.h"

namespace sharder {

class Rendezvous final : public Placement {
 public:
  static constexpr int64_t kPrime = (int64_t{1} << 31) - 1;
  static constexpr int kDigitsPerChunk = 18;  // The most that always fit into 63 bits.
  static constexpr int64_t kFirstCoefficient = 1'327'217'885;
  static constexpr int64_t kCoefficientStep = 889'516'853;

  // One of a shard's chances to win a key. It has as many as its weight.
  struct Entry {
    std::string shard;
    int64_t multiplier;  // XXH64("<shard>/<n>") mod (kPrime - 1) + 1, with n counting from 0.
  };

  // 1. Write each half byte of the key, the high one first, in decimal: "m" (0x6d) becomes "613".
  // 2. Cut the digits into numbers of kDigitsPerChunk digits; the last may be shorter.
  // 3. Add up number[i] * (kFirstCoefficient + i * kCoefficientStep).
  // 4. Square the sum, so that names that count up do not fall into a pattern.
  // All of it modulo kPrime.
  static int64_t Hash(absl::string_view key);

  // `shards` is sorted by name and not empty.
  explicit Rendezvous(const std::vector<WeightedShard>& shards);

  // That of the first entry with the highest Hash(key) * multiplier mod kPrime.
  const std::string& ShardFor(absl::string_view key) const override;

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

}  // namespace sharder
