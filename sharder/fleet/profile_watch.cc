#include "sharder/fleet/profile_watch.h"

#include <algorithm>
#include <utility>

#include "sharder/fleet/cluster_profile.h"
#include "sharder/kube/discovery.h"

namespace sharder {

ProfileWatch::ProfileWatch(ApiClient& client, std::string ns, absl::Duration relist_period,
                           Callbacks callbacks)
    : client_(client),
      ns_(std::move(ns)),
      relist_period_(relist_period),
      callbacks_(std::move(callbacks)),
      discover_(client.env(), [this] { Discover(); }) {
  Discover();
}

void ProfileWatch::Discover() {
  reflector_.reset();
  discovery_ = sharder::Discover(
      client_, ClusterProfiles(), [this](const absl::StatusOr<ApiResource>& served) {
        if (served.ok()) return Follow(*served);
        discover_.RingAfter(std::max(backoff_.Next(client_.env()), RetryAfterOf(served.status())));
        synced_ |= absl::IsNotFound(served.status());
        Report(served.status());
      });
}

void ProfileWatch::Follow(const ApiResource& resource) {
  unconfirmed_ = known_;
  const auto on_update = [this, resource](const Object& profile) {
    known_.insert(profile.meta.name);
    unconfirmed_.erase(profile.meta.name);
    callbacks_.on_update(resource, profile);
  };
  const auto on_remove = [this](const std::string& /*ns*/, const std::string& name) {
    known_.erase(name);
    callbacks_.on_remove(name);
  };
  reflector_ = Reflector::Start(client_, {.resource = resource, .ns = ns_, .whole_objects = true},
                                {on_update, on_remove, [this] { OnListStatus(); }});
  reflector_->RelistEvery(relist_period_);
}

void ProfileWatch::OnListStatus() {
  const absl::Status status = reflector_->status();
  // This version is no longer served.
  if (absl::IsNotFound(status)) return discover_.RingWithin(backoff_.Next(client_.env()));
  if (status.ok()) {
    synced_ = true;
    backoff_.Reset();
    for (const std::string& name : std::exchange(unconfirmed_, {})) {
      known_.erase(name);
      callbacks_.on_remove(name);
    }
  }
  Report(status);
}

void ProfileWatch::Report(const absl::Status& status) {
  status_ = status;
  callbacks_.on_status();
}

}  // namespace sharder
