#include "sharder/runtime/log_writer.h"

#include <string>
#include <vector>

#include "sharder/base/json.h"
#include "test/catch.h"

namespace sharder {
namespace {

struct CapturedLog {
  explicit CapturedLog(LogSettings settings = {})
      : log(
            settings, [this](absl::string_view line) { lines.emplace_back(line); },
            [this] { return now; }) {}

  absl::Time now = absl::FromUnixMicros(1'700'000'000'123'456);
  std::vector<std::string> lines;
  LogWriter log;
};

TEST_CASE("A log line is JSON, or is laid out for people") {
  CapturedLog json;
  json.log.Info("Moved", {{"ring", "web"}, {"count", 3}});
  json.log.Debug("Hidden");
  CHECK(json.lines == std::vector<std::string>{R"({"level":"info","ts":"2023-11-14T22:13:20.123Z",)"
                                               R"("msg":"Moved","ring":"web","count":"3"})"
                                               "\n"});

  CapturedLog console({.level = LogLevel::kDebug, .console = true});
  console.log.Debug("Moved", {{"ring", "web"}});
  console.log.Warning("Bare");
  CHECK(console.lines ==
        std::vector<std::string>{"2023-11-14T22:13:20.123Z\tDEBUG\tMoved\t{\"ring\":\"web\"}\n",
                                 "2023-11-14T22:13:20.123Z\tWARN\tBare\n"});
}

TEST_CASE("Times are logged in each of zap's encodings") {
  using Time = LogSettings::Time;
  const auto [encoding, text] = GENERATE(table<Time, std::string>({
      {Time::kRfc3339, R"("2023-11-14T22:13:20Z")"},
      {Time::kRfc3339Nano, R"("2023-11-14T22:13:20.123456Z")"},
      {Time::kEpoch, "1700000000.123456"},
      {Time::kMillis, "1700000000123.456"},
      {Time::kNanos, "1700000000123456000"},
  }));
  CapturedLog captured({.time = encoding});

  captured.log.Info("Now");

  CHECK_THAT(captured.lines.at(0), Catch::Contains(R"("ts":)" + text + ","));
}

TEST_CASE("No value can break out of its log line, or make it huge") {
  CapturedLog captured;

  captured.log.Error("Failed",
                     {{"name", "é\"\\\n\x1b[2J\xff"}, {"reply", std::string(1 << 20, 'x')}});

  const std::string& line = captured.lines.at(0);
  CHECK(line.find_first_of("\n\x1b\xff") == line.size() - 1);
  CHECK(line.size() < 5000);
  const auto parsed = JsonDocument::Parse(line);
  REQUIRE(parsed.ok());
  CHECK_THAT(parsed->root()["name"].string(), Catch::StartsWith("é\"\\"));
}

TEST_CASE("An error that repeats is logged once a minute, with a count") {
  CapturedLog captured;
  for (int second = 0; second <= 60; ++second) {
    captured.log.Error("Failed", {{"cluster", "a"}});
    captured.now += absl::Seconds(1);
  }
  REQUIRE(captured.lines.size() == 2);
  CHECK_THAT(captured.lines[1], Catch::Contains(R"("repeated":59)"));

  captured.log.Error("Failed", {{"cluster", "b"}});
  captured.log.Info("Fine");
  captured.log.Info("Fine");
  CHECK(captured.lines.size() == 5);
}

TEST_CASE("An error about thousands of objects neither floods the log nor hides another") {
  CapturedLog captured;
  for (int i = 0; i < 5000; ++i) captured.log.Warning("Rejected", {{"object", i}});
  captured.log.Error("Something else");
  CHECK(captured.lines.size() == LogWriter::kMaxVariants + 1);

  captured.now += LogWriter::kRepeatPeriod;
  captured.log.Warning("Rejected", {{"object", "last"}});
  CHECK_THAT(captured.lines.back(), Catch::Contains(R"("dropped":4950)"));
}

}  // namespace
}  // namespace sharder
