// Structured logging.
#pragma once

#include <initializer_list>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace sharder {

enum class LogLevel { kDebug, kInfo, kWarning, kError };

struct LogField {
  LogField(absl::string_view key, const absl::AlphaNum& value) : key(key), value(value.Piece()) {}
  LogField(absl::string_view key, const absl::Status& status) : key(key), value(status.message()) {}

  absl::string_view key;
  std::string value;
};
using LogFields = std::initializer_list<LogField>;

// The message is a constant, and what varies goes into fields. The implementation escapes values
// and holds back a warning or error that repeats, so callers need do neither.
class Logger {
 public:
  virtual ~Logger() = default;

  virtual bool Enabled(LogLevel level) const = 0;
  virtual void Write(LogLevel level, absl::string_view message, LogFields fields) = 0;

  void Debug(absl::string_view message, LogFields fields = {}) {
    Log(LogLevel::kDebug, message, fields);
  }
  void Info(absl::string_view message, LogFields fields = {}) {
    Log(LogLevel::kInfo, message, fields);
  }
  void Warning(absl::string_view message, LogFields fields = {}) {
    Log(LogLevel::kWarning, message, fields);
  }
  void Error(absl::string_view message, LogFields fields = {}) {
    Log(LogLevel::kError, message, fields);
  }

 private:
  void Log(LogLevel level, absl::string_view message, LogFields fields) {
    if (Enabled(level)) Write(level, message, fields);
  }
};

struct LogSettings {
  enum class Time { kIso8601, kRfc3339, kRfc3339Nano, kEpoch, kMillis, kNanos };

  LogLevel level = LogLevel::kInfo;
  bool console = false;  // Or else JSON.
  Time time = Time::kIso8601;
};

}  // namespace sharder
