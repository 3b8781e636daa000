// Leader election on a Lease, in the form that client-go reads and writes.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <tuple>

#include "absl/time/time.h"
#include "sharder/api/lease_spec.h"
#include "sharder/kube/api_client.h"

namespace sharder {

struct ElectionConfig {
  std::string ns;
  std::string name;
  absl::Duration lease_duration = absl::Seconds(15);
  absl::Duration renew_deadline = absl::Seconds(10);
  absl::Duration retry_period = absl::Seconds(2);
  Labels labels;  // Put on the Lease with each write.
};

// Keeps campaigning, also after losing the Lease. Another's Lease expires on our own clock.
class Election : public Operation {
 public:
  // What the one request or timer is for. A standby's round reads the Lease and claims it if it is
  // free. A leader's round renews straight away, and reads only if that was refused.
  enum class State {
    kWaiting,  // For the next round.
    kRenewing,
    kReading,
    kClaiming,
    kReadingToRelease,  // A renewal that was cancelled may yet have been written.
    kReleasing,
    kResigned,
  };

  // `on_change` is called after leading(), leader() or reached() has changed. It must not destroy
  // the Election.
  static std::unique_ptr<Election> Start(ApiClient& client, ElectionConfig config,
                                         std::string identity, std::function<void()> on_change) {
    return std::make_unique<Election>(client, std::move(config), std::move(identity),
                                      std::move(on_change));
  }
  Election(ApiClient& client, ElectionConfig config, std::string identity,
           std::function<void()> on_change);

  State state() const { return state_; }
  // Reads the clock: false from `renew_deadline` after the last good renewal was sent, even if the
  // process was frozen and no timer has run since.
  bool leading() const { return env_.Now() < leading_until_; }
  Instant leading_until() const { return leading_until_; }
  // The holder last seen; empty for none.
  const std::string& leader() const { return seen_.holder; }
  // Whether the API server has ever answered with the Lease or its absence.
  bool reached() const { return reached_; }

  // Calls back with the outcome of each round, such as a renewal, in place of logging errors.
  // It may call Resign.
  void OnRound(std::function<void(const absl::Status&)> callback) {
    on_round_ = std::move(callback);
  }

  // Stops campaigning and releases the Lease if it is ours. Calls back within a few seconds.
  void Resign(std::function<void()> done);

 private:
  void Step(const absl::Status& status);
  void EndRound(const absl::Status& status);
  void WaitUntil(Instant next);
  void FinishResigningAfter(absl::Duration delay);
  Instant FreeAt() const;
  void Read(State state);
  void Write(State state);
  void Send(State state, ApiRequest request);
  absl::Status Observe(absl::StatusOr<HttpResponse> reply);
  void Announce();

  ApiClient& client_;
  Env& env_;
  const ElectionConfig config_;
  const std::string identity_;
  const std::function<void()> on_change_;
  std::function<void(const absl::Status&)> on_round_;

  std::string lease_;  // As the last reply had it; empty if that was an error.
  LeaseSpec seen_;
  Instant seen_at_;  // When `seen_` last changed.
  bool reached_ = false;
  bool may_hold_ = false;  // True from the moment that a claim is sent.
  Instant leading_until_ = Instant::Past();
  std::tuple<bool, std::string, bool> announced_;

  State state_ = State::kWaiting;
  Instant round_began_;
  Instant sent_at_;
  Handle step_;
  std::function<void()> on_resigned_;
  Handle resign_timer_;
};

}  // namespace sharder
