#include "sharder/shard/supervisor.h"

#include <csignal>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/assert.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

void SayWhatIsLeftOut(Logger& log, const RingSpec& ring) {
  if (ring.namespace_selector == Selector() && ring.object_selector == Selector()) return;
  log.Info("No shard sees objects of the ring's resources outside these selectors",
           {{"namespaces", ring.namespace_selector.ToString()},
            {"objects", ring.object_selector.ToString()}});
}

}  // namespace

absl::string_view ReasonName(RestartReason reason) {
  switch (reason) {
    case RestartReason::kDrain:
      return "drain";
    case RestartReason::kRingChanged:
      return "ring_changed";
    case RestartReason::kLeaseLost:
      break;
  }
  return "lease_lost";
}

Supervisor::Supervisor(ApiClient& client, Controller& controller, SupervisorListener& listener,
                       SupervisorOptions options)
    : client_(client),
      log_(client.env().log()),
      controller_(controller),
      listener_(listener),
      options_(std::move(options)),
      ring_(client, options_.ring, options_.name, options_.lease_namespace,
            {.on_change = [this] { OnRingChanged(); },
             .on_fault = [this](const absl::Status& fault) { OnRingFault(fault); }}) {}

void Supervisor::Stop() {
  if (std::exchange(ending_, true)) return;
  if (state_ == State::kRunning) {
    state_ = State::kStopping;
    drains_.reset();
    controller_.Terminate();
  } else if (state_ != State::kStopping) {
    End(0);
  }
}

void Supervisor::OnRingChanged() {
  const ShardScope& latest = *ring_.scope();
  if (state_ == State::kReadingRing) return Campaign();
  if (state_ != State::kRunning) return;
  if (latest.ring.resources != scope_.ring.resources) {
    return BeginRestart(RestartReason::kRingChanged);
  }
  const bool same_drains = latest.served == scope_.served &&
                           latest.ring.namespace_selector == scope_.ring.namespace_selector;
  scope_.ring = latest.ring;
  scope_.served = latest.served;
  if (!same_drains) WatchDrains();
}

// Once the controller is at work, a mistake in the ring must not stop all of its shards.
void Supervisor::OnRingFault(const absl::Status& fault) {
  if (state_ == State::kReadingRing) return End(fault);
  log_.Warning("Going on with the ring as it was", {{"error", fault}});
}

void Supervisor::Campaign() {
  const absl::Duration duration = options_.lease_duration;
  election_ = Election::Start(client_,
                              {.ns = options_.lease_namespace,
                               .name = options_.name,
                               .lease_duration = duration,
                               .renew_deadline = duration * 2 / 3,
                               .retry_period = duration * 2 / 15,
                               .labels = {{std::string(kRingLabel), options_.ring}}},
                              options_.name, [this] { OnLeaseChanged(); });
  election_->OnRound([this](const absl::Status& status) { OnLeaseRound(status); });
  state_ = State::kAwaitingLease;
}

void Supervisor::OnLeaseChanged() {
  if (state_ == State::kReleasing) return;
  if (holds_lease()) {
    if (!std::exchange(has_led_, true)) SayWhatIsLeftOut(log_, ring_.scope()->ring);
    if (state_ == State::kAwaitingLease) Prepare();
  } else if (state_ == State::kRunning || state_ == State::kStopping) {
    BeginRestart(RestartReason::kLeaseLost);
  } else {
    Prepare();
  }
}

void Supervisor::OnLeaseRound(const absl::Status& status) {
  controller_.Extend(election_->leading_until());
  if (status.ok() || absl::IsAborted(status)) return;
  if (has_led_ || !(absl::IsPermissionDenied(status) || absl::IsNotFound(status))) {
    return log_.Warning(holds_lease() ? "Cannot renew the Lease" : "Waiting for the Lease",
                        {{"error", status}});
  }
  End(absl::FailedPreconditionError(absl::StrCat(
      "cannot hold Lease ", QualifiedName(options_.lease_namespace, options_.name), ": ",
      status.message(), "; ",
      absl::IsNotFound(status) ? "correct --lease-namespace"
                               : "grant get, create and update on Leases in that namespace")));
}

// Every run begins with a round of drains, which also settles those of an earlier process.
void Supervisor::Prepare() {
  timer_.reset();
  round_.reset();
  if (!holds_lease()) {
    state_ = State::kAwaitingLease;
    const std::string& holder = election_->leader();
    if (!holder.empty() && holder != options_.name) {
      log_.Info("Waiting for the Lease", {{"holder", holder}});
    }
    return;
  }
  state_ = State::kAcknowledging;
  scope_ = *ring_.scope();
  round_ = std::make_unique<DrainRound>(
      client_, scope_,
      [this](absl::StatusOr<DrainRound::Outcome> outcome) { OnAcknowledged(std::move(outcome)); });
}

void Supervisor::OnAcknowledged(absl::StatusOr<DrainRound::Outcome> outcome) {
  SHARDER_ASSERT(state_ == State::kAcknowledging);
  Env& env = client_.env();
  round_.reset();
  if (!outcome.ok()) {
    log_.Warning("The controller waits, because its drains cannot be listed",
                 {{"error", outcome.status()}});
    ring_.Rediscover();
    timer_ = env.After(absl::Seconds(2), [this] { Prepare(); });
    return;
  }
  listener_.OnAcknowledged(outcome->acknowledged);
  if (!holds_lease()) return Prepare();
  if (outcome->refused.empty()) refusals_.Reset();
  postponed_ = {.paths = std::move(outcome->refused)};
  if (!postponed_.paths.empty()) postponed_.until = env.Now() + refusals_.Next(env);
  scope_.oldest_versions = std::move(outcome->oldest_versions);

  log_.Info("Starting the controller", {{"acknowledged", outcome->acknowledged}});
  state_ = State::kRunning;
  controller_.Start(scope_, election_->leading_until(),
                    [this](const ControllerExit& exit) { OnExit(exit); });
  if (restart_) listener_.OnRestarted(restart_->reason, env.Now() - restart_->since);
  restart_.reset();
  WatchDrains();
  OnRingChanged();  // It may have, during the round.
}

void Supervisor::WatchDrains() {
  drains_ = std::make_unique<DrainWatch>(
      client_, DrainQueries(scope_), postponed_,
      DrainWatch::Callbacks{.on_due = [this] { BeginRestart(RestartReason::kDrain); },
                            .on_unserved = [this] { ring_.Rediscover(); }});
}

void Supervisor::BeginRestart(RestartReason reason) {
  state_ = State::kStopping;
  drains_.reset();
  if (!restart_) restart_ = {reason, client_.env().Now()};
  if (reason == RestartReason::kLeaseLost) {
    log_.Warning("Killing the controller, because the Lease is lost");
    return controller_.Kill();
  }
  log_.Info("Stopping the controller for a restart", {{"reason", ReasonName(reason)}});
  controller_.Terminate();
  timer_ = client_.env().After(options_.stop_timeout, [this] {
    log_.Warning("Killing the controller, because it has not exited within --stop-timeout");
    controller_.Kill();
  });
}

void Supervisor::OnExit(const ControllerExit& exit) {
  SHARDER_ASSERT(state_ == State::kRunning || state_ == State::kStopping);
  drains_.reset();
  if (!exit.fault.ok()) return End(exit.fault);
  if (ending_) return End(restart_ || exit.code == 128 + SIGTERM ? 0 : exit.code);
  if (exit.overdue && !restart_) {
    log_.Warning("The controller was killed, because the Lease was not renewed in time");
    restart_ = {RestartReason::kLeaseLost, client_.env().Now()};
  }
  if (restart_) return Prepare();
  log_.Info("The controller has exited", {{"code", exit.code}});
  End(exit.code);
}

void Supervisor::End(absl::StatusOr<int> outcome) {
  state_ = State::kReleasing;
  ending_ = true;
  round_.reset();
  timer_.reset();
  outcome_ = std::move(outcome);
  const auto announce = [this] { listener_.OnEnded(outcome_); };
  if (election_ != nullptr) return election_->Resign(announce);
  timer_ = client_.env().After(absl::ZeroDuration(), announce);
}

}  // namespace sharder
