// client-go's leader election, as a shard runs it on the Lease that bears its name.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "test/sim/process.h"
#include "test/sim/store.h"

namespace sharder::sim {

struct LeaseTiming {
  absl::Duration duration = absl::Seconds(15);
  absl::Duration renew_deadline = absl::Seconds(10);
  absl::Duration retry_period = absl::Seconds(2);
};

// It works on the store directly, and each attempt takes no time.
class Elector {
 public:
  struct Callbacks {
    std::function<bool()> can_reach_server;
    // `created`: there was no Lease.
    std::function<void(bool created)> on_started_leading;
    // The renew deadline has passed. It may destroy the Elector.
    std::function<void()> on_stopped_leading;
  };

  // It takes the first of `namespaces` that has a Lease of its name, or else the first of all.
  Elector(World& world, Store& store, std::string ring, std::string name,
          std::vector<std::string> namespaces, LeaseTiming timing, ClockSkew skew,
          Callbacks callbacks);

  bool leading() const { return leading_; }
  const std::string& lease_namespace() const { return namespace_; }
  // As on a clean stop. The Elector must then be destroyed.
  void Release();

 private:
  void Tick();
  bool TryAcquireOrRenew();
  std::string Timestamp() const;

  World& world_;
  Store& store_;
  std::string ring_;
  std::string name_;
  std::vector<std::string> namespaces_;
  std::string namespace_;
  LeaseTiming timing_;
  ClockSkew skew_;
  Callbacks callbacks_;
  bool leading_ = false;
  bool created_ = false;
  // Another's hold on the Lease counts from when we first saw it as it is.
  std::string observed_record_;
  absl::Duration observed_at_;
  Handle next_attempt_;
  Handle deadline_;
};

}  // namespace sharder::sim
