// Checks the order in which the members of a family reach a new shard, in a ring that promises one.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sharder/protocol/labels.h"
#include "sharder/protocol/ring.h"
#include "test/sim/model/lease_rules.h"
#include "test/sim/store.h"
#include "test/sim/world.h"

namespace sharder::sim {

// It holds a sharder to the members that were there when the owner's old shard last had it.
class FamilyOrder {
 public:
  FamilyOrder(World& world, const LeaseRules& leases,
              std::function<void(const std::string&)> report)
      : world_(world), leases_(leases), report_(std::move(report)) {}

  // Says which generation of the ring a sharder has seen, if it still runs.
  using GenerationOf = std::function<std::optional<int64_t>(const std::string& sharder)>;
  void SetGenerationOf(GenerationOf generation_of) { generation_of_ = std::move(generation_of); }

  void OnRing(const StoredObject& ring);
  void OnCommit(const Store& store, const Commit& commit);
  // The object's shard is done with it, by an acknowledgement or by its exit.
  void OnLetGo(const std::string& uid) { history_[uid].let_go = world_.now(); }

  // Arrivals of owners that had members to wait for.
  int arrivals_checked() const { return arrivals_checked_; }

 private:
  struct History {
    absl::Duration joined;                          // When it got its controller.
    absl::Duration arrived;                         // When it got its shard label.
    std::vector<std::string> shards;                // The last two that it was on.
    absl::Duration sent_back;                       // When it last returned to the one before.
    std::map<std::string, absl::Duration> written;  // By sharder: when it last did.
    absl::Duration let_go = -absl::InfiniteDuration();
  };

  bool Follows(const StoredObject& object) const;
  void CheckChildren(const Store& store, const Commit& arrival);
  void CheckAcknowledged(const Store& store, const StoredObject& member);

  World& world_;
  const LeaseRules& leases_;
  const std::function<void(const std::string&)> report_;
  RingSpec spec_;
  LabelKeys keys_;
  absl::Duration promised_since_;
  int64_t promised_in_ = 0;  // A generation.
  GenerationOf generation_of_;
  std::map<std::string, History> history_;  // By uid.
  int arrivals_checked_ = 0;
};

}  // namespace sharder::sim
