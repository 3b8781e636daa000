// Checks that no object waits for a live shard in silence, or for something that it does not need.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "test/sim/model/testbed.h"
#include "test/sim/seeded/hindrances.h"

namespace sharder::sim {

// Looks every few seconds while it lives, and reports to the referee.
class WaitMonitor {
 public:
  WaitMonitor(Testbed& bed, const Hindrances& hindrances, std::vector<Replica*> replicas);

 private:
  // Since when some sharder has been leading and able to do each. Infinite if none is.
  struct Ability {
    absl::Duration to_report = absl::InfiniteDuration();
    absl::Duration to_assign = absl::InfiniteDuration();
  };

  void OnCommit(const Commit& commit);
  void Look();
  bool WaitsForFamily(const Store& store, const StoredObject& object) const;
  Ability FindAbility();
  // Since when a sharder that has been watching since `watched_since` can know that nothing runs
  // as `shard`. It is in the future for a live one.
  absl::Duration DeadSince(const std::string& shard, const std::vector<ObjectPtr>& leases,
                           absl::Duration watched_since) const;

  Testbed& bed_;
  World& world_;
  const Hindrances& hindrances_;
  std::vector<Replica*> replicas_;
  std::map<std::string, absl::Duration> leading_since_;  // By sharder.
  std::map<std::string, absl::Duration> last_held_;      // By shard.
  std::map<std::string, std::string> last_held_in_;      // The namespace of that Lease.
  absl::Duration holders_changed_at_;
  // When the status last had a condition that is false. Infinite while it does.
  absl::Duration last_reported_;
  Handle subscription_;
  Handle timer_;
};

}  // namespace sharder::sim
