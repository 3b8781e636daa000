// The recent past of the objects that shards reconcile, from which their caches are fed.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "test/sim/api_server.h"

namespace sharder::sim {

// Unlike a store's history, it has times, spans all clusters and is never compacted.
class Journal {
 public:
  struct Entry {
    absl::Duration time;
    Store* store = nullptr;
    Commit commit;
  };

  explicit Journal(World& world) : world_(world) {}

  void Record(ApiServer& cluster);
  const std::vector<Entry>& entries() const { return entries_; }
  // `follower` must not write.
  [[nodiscard]] Handle Follow(std::function<void(const Entry&)> follower);

 private:
  World& world_;
  std::vector<Entry> entries_;
  int next_follower_ = 0;
  std::map<int, std::function<void(const Entry&)>> followers_;
  std::vector<Handle> subscriptions_;
};

}  // namespace sharder::sim
