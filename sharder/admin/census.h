// Counts a ring's objects by their shard and by what is to become of them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "sharder/admin/survey.h"

namespace sharder {

// See ObjectCounts and ShardCounts in admin.proto.
struct Census {
  // Anyone who can label an object can make up a shard's name, so only this many get a row.
  static constexpr size_t kMaxUnknownShards = 100;
  static constexpr size_t kMaxExamples = 10;

  struct Share {
    uint32_t main = 0;
    uint32_t controlled = 0;
    uint32_t draining = 0;
    uint32_t pinned = 0;
    uint32_t target = 0;
    uint32_t unmanaged = 0;
  };

  struct Example {
    std::string cluster;
    GroupResource resource;
    std::string ns;
    std::string name;
  };

  // Objects that no shard is reconciling.
  struct Unreconciled {
    uint32_t count = 0;
    std::vector<Example> examples;
  };

  void Add(const RingView& view, const SurveyedObject& surveyed);

  uint32_t pending() const {
    return unassigned.count + between_shards + without_live_shard.count + moving;
  }
  uint32_t total() const { return in_place + held + pending(); }

  std::map<std::string, Share> shards;
  uint32_t in_place = 0;
  Unreconciled unassigned;
  // Unassigned too, but only as a step of a drain, which waits for the rest of the family.
  uint32_t between_shards = 0;
  Unreconciled without_live_shard;
  uint32_t moving = 0;
  uint32_t held = 0;
  uint32_t draining = 0;
  uint32_t unmanaged = 0;
};

// Whether a table that has `rows` rows for the ring's shards has room for one for `shard`.
inline bool DeservesRow(const RingView& view, size_t rows, const std::string& shard) {
  return view.Find(shard) != nullptr || rows < view.shards().size() + Census::kMaxUnknownShards;
}

}  // namespace sharder
