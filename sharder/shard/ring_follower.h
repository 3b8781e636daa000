// Follows one ControllerRing for a shard, and checks that the shard can serve it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sharder/base/alarm.h"
#include "sharder/kube/reflector.h"
#include "sharder/protocol/shard_scope.h"

namespace sharder {

// Finds the objects that the shard is asked to let go of.
std::vector<Query> DrainQueries(const ShardScope& scope);

class RingFollower {
 public:
  // Neither may destroy the follower.
  struct Callbacks {
    std::function<void()> on_change;
    // What an operator has to put right, with the cause and the fix. scope() stays as it was.
    std::function<void(const absl::Status&)> on_fault;
  };

  RingFollower(ApiClient& client, std::string ring, std::string shard, std::string lease_namespace,
               Callbacks callbacks);

  // Empty until the ring has been read and checked.
  const std::optional<ShardScope>& scope() const { return scope_; }
  // Asks again how the resources are served, because one was not found.
  void Rediscover() { retry_.RingWithin(absl::Seconds(1)); }

 private:
  void OnRing(JsonView ring);
  void OnStatus();
  absl::Status CheckServable(const RingSpec& spec) const;
  void Examine();
  void DiscoverFrom(size_t index);
  void CheckPermissions(std::vector<Query> queries);
  void Retry(const absl::Status& error);

  ApiClient& client_;
  const std::string ring_;
  const std::string shard_;
  const std::string lease_namespace_;
  const Callbacks callbacks_;

  bool exists_ = false;
  std::optional<ShardScope> scope_;
  std::optional<ShardScope> candidate_;  // From the latest usable spec.
  Handle step_;
  Alarm retry_;
  Reflector reflector_;
};

}  // namespace sharder
