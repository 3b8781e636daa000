#include "sharder/assign/find/probe.h"

#include <algorithm>

#include "sharder/kube/access_review.h"
#include "sharder/kube/discovery.h"
#include "sharder/protocol/permissions.h"

namespace sharder {
namespace {

constexpr absl::Duration kMinRecheckInterval = absl::Seconds(2);

}  // namespace

Probe::Probe(ApiClient& client, GroupResource name, std::string ns, std::function<void()> on_change)
    : client_(client),
      name_(std::move(name)),
      ns_(std::move(ns)),
      on_change_(std::move(on_change)),
      alarm_(client.env(), [this] { Run(); }) {
  Run();
}

void Probe::Recheck() {
  if (request_ == nullptr && !alarm_.pending()) alarm_.RingAt(last_run_ + kMinRecheckInterval);
}

void Probe::Run() {
  last_run_ = client_.env().Now();
  request_ = Discover(client_, name_, [this](absl::StatusOr<ApiResource> served) {
    if (!served.ok()) {
      Result result{.error = served.status()};
      if (result_ && !result.not_served()) result.served = result_->served;
      return Conclude(std::move(result));
    }
    request_ = FindMissingVerbs(
        client_, name_, ns_, RingResourceVerbs(),
        [this, api = *std::move(served)](absl::StatusOr<std::vector<std::string>> missing) {
          // If we cannot ask, the requests themselves will tell.
          Conclude({.served = api,
                    .missing_verbs = std::move(missing).value_or(std::vector<std::string>())});
        });
  });
}

void Probe::Conclude(Result result) {
  if (result.error.ok() && result.missing_verbs.empty()) {
    backoff_.Reset();
  } else {
    alarm_.RingAfter(std::max(backoff_.Next(client_.env()), RetryAfterOf(result.error)));
  }
  const bool changed = result_ != result;
  result_ = std::move(result);
  request_.reset();
  if (changed) on_change_();
}

}  // namespace sharder
