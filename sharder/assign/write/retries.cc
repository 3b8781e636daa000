#include "sharder/assign/write/retries.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "sharder/base/backoff.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

constexpr int kFailuresBeforeRetryLane = 2;
constexpr int kFailuresBeforeReport = 4;
constexpr int kMaxFailuresReported = 10;  // For each resource.

}  // namespace

bool IsRejection(const absl::Status& status) {
  const int code = HttpCodeOf(status);
  return code >= 400 && code < 500 && code != 401 && code != 408 && code != 409 && code != 429;
}

std::string DescribeFailure(const absl::Status& status) {
  return Printable(Truncated(status.message(), 400));
}

Retry Retries::After(Item& item, const absl::Status& failure) {
  const ObjectId& id = item.id();
  const bool rejected = IsRejection(failure);
  if (HttpCodeOf(failure) == 403) context_.listener.OnRefused(id.resource);
  if (rejected || item.failures >= kFailuresBeforeReport) Report(id, failure);
  context_.env.log().Debug("A request for an object failed",
                           {{"ring", context_.ring().spec().name},
                            {"object", context_.site().Describe(id)},
                            {"error", failure}});

  const Backoff backoff = rejected ? Backoff(absl::Seconds(1), absl::Minutes(1))
                                   : Backoff(absl::Milliseconds(100), absl::Seconds(15));
  const absl::Duration delay = backoff.Delay(context_.env, item.failures);
  item.conflicts = 0;
  ++item.failures;
  item.failure = failure;
  item.failed_at = context_.env.Now();
  return {std::max(delay, RetryAfterOf(failure)),
          item.failures > kFailuresBeforeRetryLane ? Lane::kRetry : item.lane()};
}

void Retries::Report(const ObjectId& id, const absl::Status& failure) {
  const auto same_resource = [&](const auto& entry) { return entry.first.resource == id.resource; };
  if (!reported_.contains(id) &&
      std::count_if(reported_.begin(), reported_.end(), same_resource) >= kMaxFailuresReported) {
    return;
  }
  reported_[id] = DescribeFailure(failure);
  context_.listener.OnProblemsChanged();
}

void Retries::Forget(const ObjectId& id) {
  if (reported_.erase(id) > 0) context_.listener.OnProblemsChanged();
}

std::vector<Problem> Retries::Problems() const {
  std::vector<Problem> problems;
  problems.reserve(reported_.size());
  for (const auto& [id, reason] : reported_) {
    problems.push_back(context_.ProblemWith(
        id, ProblemKind::kPatchRejected,
        absl::StrCat("cannot label ", context_.site().Describe(id), ": ", reason)));
  }
  return problems;
}

}  // namespace sharder
