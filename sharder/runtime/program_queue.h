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

// A run is overdue once it has taken far longer than runs usually do. While others wait for a
// place, overdue runs are stopped, except for the oldest few: so a program that is only slow gets
// its time.
class ProgramQueue {
 public:
  using Callback = std::function<void(absl::StatusOr<std::string>)>;
  using Runner = std::function<Handle(const Command&, Callback)>;

  static constexpr size_t kPlaces = 12;

  ProgramQueue(Env& env, Runner run);

  // As Env::Run. A run that is stopped fails with kDeadlineExceeded.
  [[nodiscard]] Handle Run(Command command, Callback done);

 private:
  class Job;
  using Jobs = std::list<Job*>;

  void Advance();
  Job* FindOverdue(bool slow_only) const;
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
