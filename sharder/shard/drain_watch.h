// Says when to restart a running controller: once drains have come, and have stopped coming.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "sharder/base/alarm.h"
#include "sharder/kube/reflector.h"

namespace sharder {

class DrainWatch {
 public:
  static constexpr absl::Duration kQuietPeriod = absl::Seconds(2);
  // Together with the time that a controller gets to stop, less than makes a drain count as stuck.
  static constexpr absl::Duration kMaxWait = absl::Seconds(15);

  struct Callbacks {
    std::function<void()> on_due;       // It may destroy the DrainWatch.
    std::function<void()> on_unserved;  // A resource is no longer served as its query says.
  };
  // Drains that could not be acknowledged. They are worth no restart until that time.
  struct Postponed {
    std::set<std::string> paths;
    Instant until = Instant::Past();
  };

  DrainWatch(ApiClient& client, const std::vector<Query>& queries, Postponed postponed,
             Callbacks callbacks);

 private:
  void OnStatus(const Reflector& reflector);
  void Schedule();

  Env& env_;
  const Postponed postponed_;
  const Callbacks callbacks_;
  std::set<std::string> fresh_;  // The objects' paths.
  std::set<std::string> old_;    // Those that are postponed.
  Instant first_;
  Instant latest_;
  Alarm due_;
  std::vector<std::unique_ptr<Reflector>> reflectors_;
};

}  // namespace sharder
