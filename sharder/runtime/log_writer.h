// Writes log lines, as JSON or for people, and holds back those that repeat.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "absl/time/time.h"
#include "sharder/base/log.h"

namespace sharder {

// Thread-safe. A warning or error is written once in each kRepeatPeriod, and then says how often
// it was `repeated`. Of those that differ only in their fields, kMaxVariants are written in a
// period, and the next says how many were `dropped`.
class LogWriter final : public Logger {
 public:
  static constexpr absl::Duration kRepeatPeriod = absl::Minutes(1);
  static constexpr size_t kMaxVariants = 50;

  using Output = std::function<void(absl::string_view line)>;
  using Clock = std::function<absl::Time()>;

  LogWriter(LogSettings settings, Output output, Clock clock);

  bool Enabled(LogLevel level) const override { return level >= settings_.level; }
  void Write(LogLevel level, absl::string_view message, LogFields fields) override;

 private:
  struct Variant {
    absl::Time written;
    int64_t repeated = 0;
  };
  // The recent lines with one message, by their fields.
  struct History {
    std::map<std::string, Variant> variants;
    int64_t dropped = 0;
  };

  // Whether to write the line. If so, adds to `fields` what was held back before it.
  bool Admit(absl::string_view message, absl::Time now, std::string& fields);

  const LogSettings settings_;
  const Output output_;
  const Clock clock_;
  std::mutex mutex_;
  std::map<std::string, History> histories_;
};

}  // namespace sharder
