// Judges, from a ring's status, whether a shard may be drained and when it is safe to stop.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "sharder/admin/call.h"
#include "sharder/admin/v1/admin.pb.h"

namespace sharder {

// What is awaited while the sharder's view of the ring is not `current`.
std::string WhyNotCurrent(const api::Ring& ring);

// Fails unless another shard is ready to take the objects.
absl::Status CheckDrainable(const api::Ring& ring, const std::string& shard);

class DrainProgress {
 public:
  explicit DrainProgress(std::string shard) : shard_(std::move(shard)) {}

  // Given one count after another: what is still awaited, or nothing once the shard is safe to
  // stop. Fails if it never will be. Only a count `by_sharder` shows that it has seen the cordon.
  absl::StatusOr<std::string> Awaited(const api::Ring& ring, absl::Time now,
                                      bool by_sharder = true);

  // Objects with the shard's label that the sharder does not move.
  uint32_t left_behind() const { return left_behind_; }

 private:
  std::string shard_;
  std::optional<absl::Time> empty_since_;
  uint32_t left_behind_ = 0;
};

}  // namespace sharder
