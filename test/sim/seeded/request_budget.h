// Checks that requests follow change, whatever goes wrong.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "test/sim/model/testbed.h"

namespace sharder::sim {

// Each sharder has an allowance for each object, and for the lists and the watches of each
// resource. It grows with every change in the world and slowly with time, but not with requests
// that fail.
class RequestBudget : private Network::Observer {
 public:
  explicit RequestBudget(Testbed& bed);

 private:
  struct Allowance {
    double requests = 0;
    // When it was last brought up to date.
    absl::Duration time;
    int64_t changes = 0;
  };

  void OnCommit(const Commit& commit);
  void OnSent(const Call& call) override;
  void OnEnded(const Call& call, Ending ending) override;

  Testbed& bed_;
  int64_t changes_ = 0;
  std::map<std::string, Allowance> allowances_;
  std::vector<Handle> subscriptions_;
};

// Makes one small change again and again in a ring that has settled, and checks what that costs.
void CheckCostOfChanges(Testbed& bed, const std::string& live_shard);

}  // namespace sharder::sim
