// Lets new and changed clusters in a few at a time.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "sharder/base/alarm.h"

namespace sharder {

// Checking a cluster's certificates and connecting to it costs milliseconds. A thousand at once
// would stall the loop for so long that Leases seem to expire.
class ClusterQueue {
 public:
  // When the source came to be, and its name. The oldest goes first, and so wins a contested name.
  using Key = std::pair<absl::Time, std::string>;

  explicit ClusterQueue(Env& env) : turn_(env, [this] { TakeTurn(); }) {}

  // Replaces the work that waits under the same key.
  void Add(Key key, std::function<void()> work);
  void Cancel(const Key& key) { waiting_.erase(key); }
  bool idle() const { return waiting_.empty(); }

 private:
  void TakeTurn();

  std::map<Key, std::function<void()>> waiting_;
  Alarm turn_;
};

}  // namespace sharder
