// Leader election on a Lease, in the form that client-go reads and writes.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/time/time.h"
#include "sharder/kube/api_client.h"

namespace sharder {

struct ElectionConfig {
  std::string ns = "sharding-system";
  std::string name = "sharder";
  absl::Duration lease_duration = absl::Seconds(15);
  absl::Duration renew_deadline = absl::Seconds(10);
  absl::Duration retry_period = absl::Seconds(2);
};

// Keeps campaigning, also after losing the Lease. Another's Lease expires on our own clock.
class Election {
 public:
  // `on_change` is called after leading(), leader() or reached() has changed. It must not destroy
  // the Election.
  static std::unique_ptr<Election> Start(ApiClient& client, ElectionConfig config,
                                         std::string identity, std::function<void()> on_change);
  virtual ~Election() = default;

  // Reads the clock: false from `renew_deadline` after the last good renewal was sent, even if the
  // process was frozen and no timer has run since.
  virtual bool leading() const = 0;
  // The holder last seen; empty for none.
  virtual const std::string& leader() const = 0;
  // Whether the API server has ever answered with the Lease or its absence.
  virtual bool reached() const = 0;

  // Stops campaigning and releases the Lease if it is ours. Calls back within a few seconds.
  virtual void Resign(std::function<void()> done) = 0;
};

}  // namespace sharder
