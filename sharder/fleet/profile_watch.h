// Follows the ClusterProfiles of one namespace, in whichever version they are served, once they
// are.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "sharder/base/alarm.h"
#include "sharder/base/backoff.h"
#include "sharder/kube/reflector.h"

namespace sharder {

class ProfileWatch {
 public:
  // As those of a Reflector.
  struct Callbacks {
    std::function<void(const ApiResource&, const Object&)> on_update;
    std::function<void(const std::string& name)> on_remove;
    std::function<void()> on_status;
  };

  ProfileWatch(ApiClient& client, std::string ns, absl::Duration relist_period,
               Callbacks callbacks);

  // Whether they have been listed once, or are known not to be served.
  bool synced() const { return synced_; }
  // Why they cannot be followed now: kNotFound if they are not served. OK until that is known.
  const absl::Status& status() const { return status_; }

 private:
  void Discover();
  void Follow(const ApiResource& resource);
  void OnListStatus();
  void Report(const absl::Status& status);

  ApiClient& client_;
  const std::string ns_;
  const absl::Duration relist_period_;
  const Callbacks callbacks_;

  bool synced_ = false;
  absl::Status status_;
  std::set<std::string> known_;
  std::set<std::string> unconfirmed_;  // Known from an earlier version, and not yet from this one.
  Backoff backoff_{absl::Milliseconds(500), absl::Seconds(5)};
  Alarm discover_;
  Handle discovery_;
  std::unique_ptr<Reflector> reflector_;
};

}  // namespace sharder
