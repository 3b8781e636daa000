// When each sharder last could not do something. What is promised of it depends on that.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "test/sim/network.h"

namespace sharder::sim {

// It goes by what became of the sharder's calls, whichever fault was behind that.
class Hindrances : private Network::Observer {
 public:
  enum class Activity {
    kKeepingFences,  // Every call about a Lease works.
    kReporting,      // It can lead and write the status, and no read is held up unnoticed.
    kAssigning,      // Every call works, but for writes of the shards' Leases.
  };

  explicit Hindrances(Network& network) : network_(network), observing_(network.Observe(*this)) {}

  // Now, if it still is hindered; infinitely long ago, if it never was.
  absl::Duration LastHindered(const std::string& sharder, Activity activity) const;

 private:
  static bool Hinders(const Call& call, Ending ending, Activity activity);
  void OnEnded(const Call& call, Ending ending) override;

  Network& network_;
  std::map<std::pair<std::string, Activity>, absl::Duration> last_;
  Handle observing_;
};

}  // namespace sharder::sim
