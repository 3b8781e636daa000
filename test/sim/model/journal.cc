#include "test/sim/model/journal.h"

#include <utility>

#include "test/sim/model/resources.h"

namespace sharder::sim {

void Journal::Record(ApiServer& cluster) {
  Store* store = &cluster.store();
  subscriptions_.push_back(store->Observe([this, store](const Commit& commit) {
    if (!IsReconciled(*commit.resource)) return;
    entries_.push_back({world_.now(), store, commit});
    for (const auto& [id, follower] : followers_) follower(entries_.back());
  }));
}

Handle Journal::Follow(std::function<void(const Entry&)> follower) {
  const int id = next_follower_++;
  followers_[id] = std::move(follower);
  return OnDestroy([this, id] { followers_.erase(id); });
}

}  // namespace sharder::sim
