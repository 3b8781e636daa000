// Where every object belongs, worked out from the true state and not from the daemon's decisions.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sharder/placement/placement.h"
#include "sharder/protocol/labels.h"
#include "sharder/protocol/ring.h"
#include "test/sim/store.h"

namespace sharder::sim {

// Of the daemon it uses the parser of rings and the hash functions, which have their own tests.
class Oracle {
 public:
  // The ring's shards that hold their Lease and are running, each with that Lease's namespace.
  using LiveShards = std::map<std::string, std::string>;

  Oracle(const Store& control, const StoredObject& ring, LiveShards live);

  // `labels` are those of a provided cluster's Secret; null for the control cluster.
  bool SelectsCluster(const Labels* labels, bool fleet) const;

  // Whether it is an object of a main resource that the ring is to place.
  bool SelectsOwner(const Store& store, const StoredObject& object) const;

  // Each of these describes the first thing that is not as it should be, or returns "".
  // `cluster` is empty for the control cluster.
  std::string CheckObjects(const std::string& cluster, const Store& store) const;
  std::string CheckSecret(const StoredObject& secret) const;
  std::string CheckLeasesAndStatus() const;

 private:
  bool Covers(const Store& store, const StoredObject& object) const;
  bool IsMain(absl::string_view kind) const;
  std::string CheckMain(const Store& store, const StoredObject& object, const KeyParts& key) const;
  std::string CheckChild(const std::string& cluster, const Store& store,
                         const StoredObject& child) const;
  std::string CheckPlace(const StoredObject& object, const KeyParts& key,
                         absl::string_view pin) const;
  bool IsPlaced(absl::string_view shard) const;

  const Store& control_;
  const StoredObject& ring_;
  RingSpec spec_;
  LabelKeys keys_;
  LiveShards live_;
  std::vector<WeightedShard> placed_;
  bool all_cordoned_ = false;
  std::shared_ptr<const Placement> placement_;
};

}  // namespace sharder::sim
