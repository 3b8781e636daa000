#include "sharder/placement/rendezvous.h"

#include "absl/strings/str_cat.h"
#include "sharder/placement/hash.h"

namespace sharder {

int64_t Rendezvous::Hash(absl::string_view key) {
  int64_t sum = 0;
  int64_t coefficient = kFirstCoefficient;
  int64_t chunk = 0;
  int digits = 0;
  const auto end_chunk = [&] {
    sum = (sum + chunk % kPrime * coefficient) % kPrime;
    coefficient = (coefficient + kCoefficientStep) % kPrime;
    chunk = 0;
    digits = 0;
  };
  const auto add_digit = [&](int digit) {
    chunk = chunk * 10 + digit;
    if (++digits == kDigitsPerChunk) end_chunk();
  };
  const auto add_half_byte = [&](int value) {
    if (value >= 10) add_digit(1);
    add_digit(value % 10);
  };
  for (const char c : key) {
    const auto byte = static_cast<unsigned char>(c);
    add_half_byte(byte / 16);
    add_half_byte(byte % 16);
  }
  end_chunk();
  return sum * sum % kPrime;
}

Rendezvous::Rendezvous(const std::vector<WeightedShard>& shards) {
  for (const WeightedShard& shard : shards) {
    for (int n = 0; n < shard.weight; ++n) {
      const uint64_t hash = Xxh64(absl::StrCat(shard.name, "/", n));
      entries_.push_back({shard.name, static_cast<int64_t>(hash % (kPrime - 1)) + 1});
    }
  }
}

const std::string& Rendezvous::ShardFor(absl::string_view key) const {
  const int64_t hash = Hash(key);
  const Entry* winner = &entries_.front();
  int64_t highest = -1;
  for (const Entry& entry : entries_) {
    const int64_t score = hash * entry.multiplier % kPrime;
    if (score > highest) {
      highest = score;
      winner = &entry;
    }
  }
  return winner->shard;
}

}  // namespace sharder
