// Finds out how a cluster serves one resource of a ring, and whether we may use it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sharder/api/object.h"
#include "sharder/base/alarm.h"
#include "sharder/base/backoff.h"
#include "sharder/kube/api_client.h"

namespace sharder {

// Asks again and again while something is wrong, and otherwise only when told to.
class Probe {
 public:
  struct Result {
    std::optional<ApiResource> served;
    // Why it is not served; or why we could not find out, and `served` is what we last knew.
    absl::Status error;
    std::vector<std::string> missing_verbs;

    bool not_served() const { return absl::IsNotFound(error) || absl::IsFailedPrecondition(error); }
    friend bool operator==(const Result&, const Result&) = default;
  };

  // `on_change` must not destroy the Probe. `stagger` grows with the fleet, and must outlive it.
  Probe(ApiClient& client, GroupResource name, std::string ns, const absl::Duration& stagger,
        std::function<void()> on_change);

  // A request has failed in a way that suggests that the answer has changed.
  void Recheck();

  // Empty until the first attempt has ended.
  const std::optional<Result>& result() const { return result_; }

 private:
  void Run();
  bool RetryQuietly(const absl::Status& error);
  void Conclude(Result result, const absl::Status& unanswered = absl::OkStatus());

  ApiClient& client_;
  const GroupResource name_;
  const std::string ns_;
  const absl::Duration& stagger_;
  std::function<void()> on_change_;

  std::optional<Result> result_;
  Handle request_;
  Instant last_run_;
  absl::Duration recheck_interval_;
  Instant failing_since_ = Instant::Future();
  Backoff backoff_{absl::Milliseconds(500), absl::Seconds(10)};
  Alarm alarm_;
};

}  // namespace sharder
