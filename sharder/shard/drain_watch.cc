#include "sharder/shard/drain_watch.h"

#include <algorithm>
#include <utility>

namespace sharder {

constexpr absl::Duration kDrainBackstop = absl::Minutes(5);

DrainWatch::DrainWatch(ApiClient& client, const std::vector<Query>& queries, Postponed postponed,
                       Callbacks callbacks)
    : env_(client.env()),
      postponed_(std::move(postponed)),
      callbacks_(std::move(callbacks)),
      due_(env_, callbacks_.on_due) {
  for (const Query& query : queries) {
    const auto on_update = [this, resource = query.resource](const Object& object) {
      std::string path = resource.Path(object.meta.ns, object.meta.name);
      if (postponed_.paths.contains(path)) {
        old_.insert(std::move(path));
      } else if (fresh_.insert(std::move(path)).second) {
        latest_ = env_.Now();
        if (fresh_.size() == 1) first_ = latest_;
      }
      Schedule();
    };
    const auto on_remove = [this, resource = query.resource](const std::string& ns,
                                                             const std::string& name) {
      fresh_.erase(resource.Path(ns, name));
      old_.erase(resource.Path(ns, name));
      Schedule();
    };
    const auto on_status = [this, index = reflectors_.size()] { OnStatus(*reflectors_[index]); };
    reflectors_.push_back(Reflector::Start(client, query, {on_update, on_remove, on_status}));
    reflectors_.back()->RelistEvery(kDrainBackstop);
  }
}

void DrainWatch::OnStatus(const Reflector& reflector) {
  if (reflector.status().ok()) return;
  env_.log().Warning("Cannot watch for drains", {{"error", reflector.status()}});
  if (absl::IsNotFound(reflector.status())) callbacks_.on_unserved();
}

void DrainWatch::Schedule() {
  if (!fresh_.empty()) return due_.RingAt(std::min(latest_ + kQuietPeriod, first_ + kMaxWait));
  due_.RingAt(old_.empty() ? Instant::Future() : postponed_.until);
}

}  // namespace sharder
