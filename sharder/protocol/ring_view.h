// A ring and its shards at one moment: all that decisions about objects depend on.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "sharder/placement/placement.h"
#include "sharder/protocol/handover.h"
#include "sharder/protocol/lease.h"
#include "sharder/protocol/ring.h"

namespace sharder {

struct Shard {
  std::string name;
  ShardState state = ShardState::kReady;
  bool away = false;  // See Verdict.
  bool cordoned = false;
  int weight = 1;
  // Where its Lease is, or is expected. The uid is empty if there is no such Lease.
  std::string lease_namespace;
  std::string lease_name;
  std::string lease_uid;

  friend bool operator==(const Shard&, const Shard&) = default;
};

// Immutable, and so safe to share. Build another to ask "what if".
class RingView {
 public:
  // Shards' names are distinct. `previous` saves building an equal placement again.
  RingView(RingSpec spec, std::vector<Shard> shards, const RingView* previous = nullptr);

  const RingSpec& spec() const { return spec_; }
  const Handover& handover() const { return *handover_; }
  const LabelKeys& keys() const { return handover_->keys(); }

  // These three are sorted by name.
  const std::vector<Shard>& shards() const { return shards_; }
  const std::vector<std::string>& available() const { return available_; }
  // The available shards that are not cordoned; or all available ones, if that leaves none.
  const std::vector<WeightedShard>& placed() const { return placed_; }
  bool all_cordoned() const { return !placed_.empty() && Find(placed_.front().name)->cordoned; }

  const Placement& placement() const { return *placement_; }

  // Null for a name that is no shard of the ring.
  const Shard* Find(absl::string_view shard) const;
  bool IsAvailable(absl::string_view shard) const;
  bool IsPlaced(absl::string_view shard) const;

 private:
  RingSpec spec_;
  std::vector<Shard> shards_;
  std::vector<std::string> available_;
  std::vector<WeightedShard> placed_;
  std::shared_ptr<const Placement> placement_;
  std::shared_ptr<const Handover> handover_;
};

}  // namespace sharder
