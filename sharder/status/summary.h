// A ring's status as a value: summed up from facts, read from the ring, and written as a patch.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "sharder/base/json.h"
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

// The reverse, as far as a status tells: messages only. Where a condition's reason is no kind of
// problem, the kind is kNotReady or kReported.
std::vector<Problem> ProblemsIn(const RingStatus& status);

// A JSON patch for the status subresource. It fails unless the spec still shows all `spec_fields`,
// because a write erases for good what a replaced CRD has so far only hidden.
std::string StatusPatch(const RingStatus& status, const std::vector<std::string>& spec_fields = {});

}  // namespace sharder
