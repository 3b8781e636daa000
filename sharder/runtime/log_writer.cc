#include "sharder/runtime/log_writer.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

constexpr size_t kMaxLogValueBytes = 4096;

// A JSON string that is also harmless on a terminal, even after `jq -r`.
std::string LogString(absl::string_view text) {
  return absl::StrCat("\"",
                      absl::StrReplaceAll(Printable(Truncated(text, kMaxLogValueBytes)),
                                          {{"\\", "\\\\"}, {"\"", "\\\""}}),
                      "\"");
}

absl::string_view LevelName(LogLevel level) {
  switch (level) {
    case LogLevel::kDebug:
      return "debug";
    case LogLevel::kInfo:
      return "info";
    case LogLevel::kWarning:
      return "warn";
    case LogLevel::kError:
      break;
  }
  return "error";
}

// As zap's encoders of the same names write it. Dates are put between `quote`s.
std::string LogTime(absl::Time time, LogSettings::Time encoding, absl::string_view quote) {
  const auto date = [&](absl::string_view format) {
    return absl::StrCat(quote, absl::FormatTime(format, time, absl::UTCTimeZone()), quote);
  };
  const int64_t micros = absl::ToUnixMicros(time);
  switch (encoding) {
    case LogSettings::Time::kEpoch:
      return absl::StrFormat("%d.%06d", micros / 1'000'000, micros % 1'000'000);
    case LogSettings::Time::kMillis:
      return absl::StrFormat("%d.%03d", micros / 1'000, micros % 1'000);
    case LogSettings::Time::kNanos:
      return absl::StrCat(absl::ToUnixNanos(time));
    case LogSettings::Time::kRfc3339:
      return date("%Y-%m-%dT%H:%M:%SZ");
    case LogSettings::Time::kRfc3339Nano:
      return date("%Y-%m-%dT%H:%M:%E*SZ");
    case LogSettings::Time::kIso8601:
      break;
  }
  return date("%Y-%m-%dT%H:%M:%E3SZ");
}

}  // namespace

LogWriter::LogWriter(LogSettings settings, Output output, Clock clock)
    : settings_(settings), output_(std::move(output)), clock_(std::move(clock)) {}

void LogWriter::Write(LogLevel level, absl::string_view message, LogFields fields) {
  std::string members;  // Each after a comma.
  for (const LogField& field : fields) {
    absl::StrAppend(&members, ",", LogString(field.key), ":", LogString(field.value));
  }
  const std::lock_guard lock(mutex_);
  const absl::Time now = clock_();
  if (level >= LogLevel::kWarning && !Admit(message, now, members)) return;

  if (settings_.console) {
    output_(absl::StrCat(LogTime(now, settings_.time, ""), "\t",
                         absl::AsciiStrToUpper(LevelName(level)), "\t", Printable(message),
                         members.empty() ? "" : absl::StrCat("\t{", members.substr(1), "}"), "\n"));
  } else {
    output_(absl::StrCat(R"({"level":")", LevelName(level), R"(","ts":)",
                         LogTime(now, settings_.time, "\""), R"(,"msg":)", LogString(message),
                         members, "}\n"));
  }
}

bool LogWriter::Admit(absl::string_view message, absl::Time now, std::string& fields) {
  // The wall clock may also jump back.
  const auto is_old = [now](const Variant& variant) {
    return absl::AbsDuration(now - variant.written) >= kRepeatPeriod;
  };
  History& history = histories_[std::string(message)];
  int64_t repeated = 0;
  if (const auto same = history.variants.find(fields); same != history.variants.end()) {
    if (!is_old(same->second)) {
      ++same->second.repeated;
      return false;
    }
    repeated = history.variants.extract(same).mapped().repeated;
  }
  if (history.variants.size() >= kMaxVariants) {
    std::erase_if(history.variants, [&](const auto& entry) {
      if (is_old(entry.second)) history.dropped += entry.second.repeated;
      return is_old(entry.second);
    });
  }
  if (history.variants.size() >= kMaxVariants) {
    ++history.dropped;
    return false;
  }
  history.variants.emplace(fields, Variant{.written = now});
  if (repeated > 0) absl::StrAppend(&fields, R"(,"repeated":)", repeated);
  if (history.dropped > 0) {
    absl::StrAppend(&fields, R"(,"dropped":)", std::exchange(history.dropped, 0));
  }
  return true;
}

}  // namespace sharder
