// The daemon's log on standard error, which also takes the lines of its libraries.
#pragma once

#include "sharder/runtime/log_output.h"
#include "sharder/runtime/log_writer.h"

namespace sharder {

struct DaemonLog {
  // Call it once. The result is never destroyed, since gRPC's threads may log until the exit.
  static DaemonLog& Open(const LogSettings& settings);

  LogOutput output;
  LogWriter writer;

 private:
  explicit DaemonLog(const LogSettings& settings);
};

}  // namespace sharder
