// Finds, from a sweep's lists and with no read, the objects that may be apart from their family.
#pragma once

#include <cstdint>
#include <deque>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "sharder/protocol/site.h"

namespace sharder {

// An object is suspect if its controller is on another shard, on none, or in the end itself. That
// shows only once all lists have ended, so it is the next sweep that looks into it. Until then,
// each object takes 24 bytes. No result depends on the order of a hash table.
class SplitFamilies {
 public:
  // For each object on a live shard. `controller` is the one that it follows, if any.
  void Add(const RingView& ring, const ObjectMeta& object, const ObjectId* controller);
  void OnListed(size_t resource) { listed_.insert(resource); }
  // Works out the suspects, and returns whether there are any.
  bool EndSweep();

  bool IsSuspect(const ObjectMeta& object) const;
  // A suspect is right where it is. That holds while what made it suspect stays the same.
  void Clear(const ObjectMeta& object);
  void ForgetCleared() { cleared_.clear(); }

 private:
  struct Entry {
    uint64_t uid;         // These three are hashes.
    uint64_t controller;  // Zero for none.
    uint32_t shard;
    uint16_t controller_resource;
    enum class Walk : uint8_t { kNotYet, kUnderWay, kDone, kOnCycle } walk = Walk::kNotYet;
  };

  Entry* Find(uint64_t uid);
  void MarkCycleAbove(Entry& start);

  std::deque<Entry> entries_;
  std::set<size_t> listed_;
  // From a uid to a hash of what made it suspect.
  absl::flat_hash_map<uint64_t, uint64_t> suspects_;
  absl::flat_hash_set<uint64_t> cleared_;
};

}  // namespace sharder
