// Sums a ring up in its status, and keeps that written.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sharder/base/alarm.h"
#include "sharder/base/backoff.h"
#include "sharder/base/json.h"
#include "sharder/kube/api_client.h"
#include "sharder/status/report.h"

namespace sharder {

struct Condition {
  std::string type;
  bool status = false;
  std::string reason;
  std::string message;
  std::string last_transition_time;

  friend bool operator==(const Condition&, const Condition&) = default;
};

// Its size does not depend on the number of clusters or objects.
struct RingStatus {
  static RingStatus Parse(JsonView status);

  int64_t observed_generation = 0;
  int64_t shards = 0;
  int64_t available_shards = 0;
  int64_t selected_clusters = 0;
  int64_t ready_clusters = 0;
  std::vector<std::pair<std::string, std::string>> failing_clusters;  // Name and message.
  std::vector<Condition> conditions;

  friend bool operator==(const RingStatus&, const RingStatus&) = default;
};

// What a status is made from.
struct RingFacts {
  int64_t generation = 0;
  const RingView* view = nullptr;
  int64_t selected_clusters = 0;
  std::vector<std::string> unassessed_clusters;
  bool policy_active = false;
  std::vector<Problem> problems;
};

// Leaves the conditions' times empty.
RingStatus Summarize(const RingFacts& facts);

class StatusWriter {
 public:
  StatusWriter(ApiClient& client, std::string ring)
      : client_(client), ring_(std::move(ring)), alarm_(client.env(), [this] { Write(); }) {}

  void SetObserved(RingStatus status);
  void SetWanted(RingStatus status);
  const RingStatus& observed() const { return observed_; }

 private:
  void Write();

  ApiClient& client_;
  const std::string ring_;
  RingStatus observed_;
  std::optional<RingStatus> wanted_;
  Handle request_;
  Instant next_write_ = Instant::Past();
  std::optional<RingStatus> written_;  // What was wanted at the last write that succeeded.
  Instant next_repair_ = Instant::Past();
  Backoff backoff_{absl::Milliseconds(500), absl::Seconds(10)};
  Alarm alarm_;
};

}  // namespace sharder
