// Runs programs, such as exec plugins, without blocking the loop.
#pragma once

#include <sys/types.h>

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "sharder/base/alarm.h"
#include "sharder/base/env.h"

namespace sharder {

// As execve takes arguments and variables. It points into `strings`.
std::vector<char*> NullTerminated(std::vector<std::string>& strings);

class Subprocesses {
 public:
  using Callback = std::function<void(absl::StatusOr<std::string>)>;

  explicit Subprocesses(Env& env);

  // As Env::Run. Cancelling kills the program and whatever it has started. An error is kNotFound if
  // there is no such program, and quotes its standard error but never its standard output.
  [[nodiscard]] Handle Run(const Command& command, Callback done);

 private:
  class Child;

  void Kill(pid_t pid);
  void Reap();

  Env& env_;
  std::set<pid_t> awaited_;  // Each by a Child, which wants its status.
  std::vector<pid_t> killed_;
  bool has_fleet_ = false;
  Alarm reaper_;
};

}  // namespace sharder
