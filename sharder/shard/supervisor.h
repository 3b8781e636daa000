// Makes a shard of a controller that knows nothing of sharding. The controller runs only while the
// Lease is held, and objects are let go of only while it does not run.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "sharder/base/backoff.h"
#include "sharder/kube/election.h"
#include "sharder/shard/controller.h"
#include "sharder/shard/drain_round.h"
#include "sharder/shard/drain_watch.h"
#include "sharder/shard/ring_follower.h"

namespace sharder {

struct SupervisorOptions {
  std::string ring;
  std::string name;
  std::string lease_namespace;
  absl::Duration lease_duration = kDefaultLeaseDuration;
  // How long the controller gets to exit for a restart, before it is killed.
  absl::Duration stop_timeout = absl::Seconds(10);
};

enum class RestartReason { kDrain, kRingChanged, kLeaseLost };

// As logs and metrics spell it.
absl::string_view ReasonName(RestartReason reason);

class SupervisorListener {
 public:
  virtual ~SupervisorListener() = default;

  // `stood_still` runs from when the last run was told to end, until this start.
  virtual void OnRestarted(RestartReason reason, absl::Duration stood_still) = 0;
  virtual void OnAcknowledged(int objects) = 0;
  // With the code to exit with, or a fault. The Lease has been released, if that was possible.
  virtual void OnEnded(const absl::StatusOr<int>& outcome) = 0;
};

class Supervisor {
 public:
  enum class State {
    kReadingRing,
    kAwaitingLease,
    kAcknowledging,
    kRunning,
    kStopping,   // The controller has been told to exit, or is being killed.
    kReleasing,  // Until OnEnded.
  };

  // The three references must outlive the Supervisor.
  Supervisor(ApiClient& client, Controller& controller, SupervisorListener& listener,
             SupervisorOptions options);

  State state() const { return state_; }
  bool holds_lease() const { return election_ != nullptr && election_->leading(); }
  // Stops the controller, however long that takes, and then releases the Lease.
  void Stop();

 private:
  struct Restart {
    RestartReason reason;
    Instant since;
  };

  void OnRingChanged();
  void OnRingFault(const absl::Status& fault);
  void Campaign();
  void OnLeaseChanged();
  void OnLeaseRound(const absl::Status& status);
  void Prepare();
  void OnAcknowledged(absl::StatusOr<DrainRound::Outcome> outcome);
  void WatchDrains();
  void BeginRestart(RestartReason reason);
  void OnExit(const ControllerExit& exit);
  void End(absl::StatusOr<int> outcome);

  ApiClient& client_;
  Logger& log_;
  Controller& controller_;
  SupervisorListener& listener_;
  const SupervisorOptions options_;

  State state_ = State::kReadingRing;
  bool has_led_ = false;
  bool ending_ = false;             // No further run is to come.
  std::optional<Restart> restart_;  // From the end of a run until the next one starts.
  absl::StatusOr<int> outcome_;     // In kReleasing.
  ShardScope scope_;                // Of the latest round of drains, and the run that follows it.
  DrainWatch::Postponed postponed_;
  Backoff refusals_{absl::Minutes(1), absl::Minutes(10)};

  RingFollower ring_;
  std::unique_ptr<Election> election_;
  std::unique_ptr<DrainRound> round_;   // In kAcknowledging only.
  std::unique_ptr<DrainWatch> drains_;  // In kRunning only.
  Handle timer_;                        // To try a round again, to kill, or to end.
};

}  // namespace sharder
