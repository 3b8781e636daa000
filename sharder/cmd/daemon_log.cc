#include "sharder/cmd/daemon_log.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <unistd.h>

#include <cstdint>
#include <string>

#include "absl/time/clock.h"

namespace sharder {
namespace {

std::string DroppedLinesNotice(const LogSettings& settings, int64_t lines) {
  std::string notice;
  LogWriter(
      settings, [&notice](absl::string_view line) { notice = std::string(line); }, absl::Now)
      .Write(LogLevel::kWarning, "Log lines were dropped because standard error did not take them",
             {{"dropped", lines}});
  return notice;
}

}  // namespace

DaemonLog::DaemonLog(const LogSettings& settings)
    : output(STDERR_FILENO,
             [settings](int64_t lines) { return DroppedLinesNotice(settings, lines); }),
      writer(
          settings, [this](absl::string_view line) { output.Write(line); }, absl::Now) {}

DaemonLog& DaemonLog::Open(const LogSettings& settings) {
  static DaemonLog& log = *new DaemonLog(settings);
  // These two would write to standard error themselves, and wait for its reader. They have a line
  // for each failed handshake and each malformed request, so they get the lowest level.
  gpr_set_log_function([](gpr_log_func_args* line) {
    log.writer.Debug("gRPC has logged", {{"text", line->message}});
  });
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel, const char*, int, const std::string& text) {
        log.writer.Debug("Protobuf has logged", {{"text", text}});
      });
  return log;
}

}  // namespace sharder
