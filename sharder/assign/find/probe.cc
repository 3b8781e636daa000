#include "sharder/assign/find/probe.h"

#include <algorithm>

#include "sharder/kube/access_review.h"
#include "sharder/kube/discovery.h"
#include "sharder/kube/pager.h"
#include "sharder/protocol/permissions.h"

namespace sharder {
namespace {

constexpr absl::Duration kMinRecheckInterval = absl::Seconds(2);
constexpr absl::Duration kMaxRecheckInterval = absl::Seconds(30);
constexpr absl::Duration kQuietRetryDelay = absl::Seconds(1);
// Each attempt to connect costs a TLS context, and a fleet that is down must leave time for the
// rest.
constexpr int kStaggersBetweenConnects = 4;

}  // namespace

Probe::Probe(ApiClient& client, GroupResource name, std::string ns, const absl::Duration& stagger,
             std::function<void()> on_change)
    : client_(client),
      name_(std::move(name)),
      ns_(std::move(ns)),
      stagger_(stagger),
      on_change_(std::move(on_change)),
      alarm_(client.env(), [this] { Run(); }) {
  Run();
}

// A proxy may keep refusing what the server says that we may do, so each recheck in a row waits
// longer.
void Probe::Recheck() {
  if (request_ != nullptr || alarm_.pending()) return;
  if (client_.env().Now() > last_run_ + kMaxRecheckInterval)
    recheck_interval_ = absl::ZeroDuration();
  recheck_interval_ = std::clamp(recheck_interval_ * 2, kMinRecheckInterval, kMaxRecheckInterval);
  alarm_.RingAt(last_run_ + recheck_interval_);
}

void Probe::Run() {
  last_run_ = client_.env().Now();
  request_ = Discover(client_, name_, [this](absl::StatusOr<ApiResource> served) {
    if (!served.ok()) {
      Result result{.error = served.status()};
      if (!result.not_served()) {
        if (RetryQuietly(result.error)) return;
        if (result_) result.served = result_->served;
      }
      return Conclude(std::move(result));
    }
    failing_since_ = Instant::Future();
    request_ = FindMissingVerbs(
        client_, name_, ns_, RingResourceVerbs(),
        [this, api = *std::move(served)](absl::StatusOr<std::vector<std::string>> missing) {
          // A passing failure is no news. If we can never ask, the requests themselves will tell.
          absl::Status unanswered = missing.status();
          if (absl::IsPermissionDenied(unanswered) || absl::IsNotFound(unanswered)) {
            unanswered = absl::OkStatus();
          }
          if (!unanswered.ok() && result_) missing = result_->missing_verbs;
          Conclude({.served = api,
                    .missing_verbs = std::move(missing).value_or(std::vector<std::string>())},
                   unanswered);
        });
  });
}

// A server that is busy for a moment is no problem of the ring.
bool Probe::RetryQuietly(const absl::Status& error) {
  Env& env = client_.env();
  failing_since_ = std::min(failing_since_, env.Now());
  const Instant retry = env.Now() + std::max(kQuietRetryDelay, RetryAfterOf(error));
  if (retry > failing_since_ + ToleranceFor(error)) return false;
  alarm_.RingAt(retry);
  request_.reset();
  return true;
}

void Probe::Conclude(Result result, const absl::Status& unanswered) {
  if (unanswered.ok() && result.error.ok() && result.missing_verbs.empty()) {
    backoff_.Reset();
  } else {
    absl::Duration delay = std::max(
        {backoff_.Next(client_.env()), RetryAfterOf(result.error), RetryAfterOf(unanswered)});
    if (WasNeverSent(result.error)) delay += stagger_ * kStaggersBetweenConnects;
    alarm_.RingAfter(delay);
  }
  const bool changed = result_ != result;
  if (changed) recheck_interval_ = absl::ZeroDuration();
  result_ = std::move(result);
  request_.reset();
  if (changed) on_change_();
}

}  // namespace sharder
