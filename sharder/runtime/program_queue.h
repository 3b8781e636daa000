// Runs a fleet's many programs a few at a time, so that those that hang do not keep the rest
// waiting.
#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <string>

#include "sharder/base/alarm.h"
#include "sharder/base/env.h"

namespace sharder {

// A run is overdue once it has taken far longer than is usual, in the fleet and for its own
// cluster. While others wait for a place, overdue runs are stopped. Commands whose last run was
// stopped let the others go first, and are given more time now and then, in case they are only
// slow.
class ProgramQueue {
 public:
  using Callback = std::function<void(absl::StatusOr<std::string>)>;
  using Runner = std::function<Handle(const Command&, Callback)>;

  static constexpr size_t kPlaces = 12;

  ProgramQueue(Env& env, Runner run);

  // As Env::Run, for a command with a history. A run that is stopped fails with kDeadlineExceeded.
  [[nodiscard]] Handle Run(Command command, Callback done);

 private:
  class Job;
  using Jobs = std::list<Job*>;

  void Advance();
  Job* FindOverdue(const std::function<bool(const Job&)>& is_overdue) const;
  absl::Duration patience() const;
  void NoteSuccess(absl::Duration took);

  Env& env_;
  const Runner run_;
  // Each is oldest first.
  Jobs waiting_;
  Jobs waiting_slow_;
  Jobs running_;
  absl::Duration usual_ = absl::Seconds(2.5);  // The longest of the recent successful runs.
  Alarm advance_;
};

}  // namespace sharder
