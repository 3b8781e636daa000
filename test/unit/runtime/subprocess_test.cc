#include <sys/prctl.h>
#include <unistd.h>

#include <fstream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "test/unit/loopback/fixture.h"

namespace sharder {
namespace {

Command Shell(const std::string& script) { return {.program = "sh", .args = {"-c", script}}; }

class ProgramFixture : public LoopFixture {
 public:
  // The output, or else the error.
  std::string Run(Command command) {
    std::optional<std::string> result;
    const Handle run = loop.Run(std::move(command), [&](const absl::StatusOr<std::string>& output) {
      result = output.ok() ? *output : ErrorOf(output);
    });
    CHECK_FALSE(result);
    RunUntil([&] { return result.has_value(); });
    return *result;
  }
};

TEST_CASE_METHOD(ProgramFixture, "A program gets its arguments and variables as they are") {
  CHECK(Run({.program = "sh",
             .args = {"-c", R"(printf '%s|%s|' "$0" "$GREETING"; cat)", "a $b 'c'"},
             .env = {{"GREETING", "x=y z"}}}) == "a $b 'c'|x=y z|");
}

TEST_CASE_METHOD(ProgramFixture, "A program inherits neither our sockets nor our hidden roots") {
  const auto server = Serve("http", AnswerOk);

  CHECK_THAT(Run(Shell("ls -l /proc/$$/fd")), Contains("pipe:") && !Contains("socket:"));
  CHECK_THAT(Run(Shell("echo roots $SSL_CERT_FILE $SSL_CERT_DIR")),
             StartsWith("roots") && !Contains("/dev/null") && !Contains("/nonexistent"));
}

TEST_CASE_METHOD(ProgramFixture, "A program's failure is told without its output") {
  CHECK(Run(Shell(R"(echo secret; printf 'log in\033first\n' >&2; exit 3)")) ==
        R"(UNAVAILABLE: "sh" exited with status 3: log in\x1bfirst)");
  CHECK(Run(Shell("kill -9 $$")) == R"(UNAVAILABLE: "sh" was ended by signal 9)");
  CHECK(Run({.program = "/no/such/plugin"}) ==
        R"(NOT_FOUND: cannot run "/no/such/plugin": No such file or directory)");
}

TEST_CASE_METHOD(ProgramFixture, "A program's output and time are bounded") {
  CHECK_THAT(Run({.program = "yes", .max_output_bytes = 10'000}), StartsWith("RESOURCE_EXHAUSTED"));
  CHECK(Run(Shell("head -c 1000000 /dev/zero >&2; printf done")) == "done");

  Command sleeper = Shell(GENERATE("sleep 600", "exec >&- 2>&-; sleep 600"));
  sleeper.timeout = absl::Milliseconds(100);
  CHECK_THAT(Run(sleeper), StartsWith("DEADLINE_EXCEEDED"));
}

TEST_CASE_METHOD(ProgramFixture,
                 "An agent that keeps a program's standard error is not waited for") {
  // The agent ends when we close the pipe.
  const std::string agent = "(while echo >&2; do sleep 0.1; done) >/dev/null & ";

  CHECK(Run(Shell(agent + "printf token")) == "token");
  CHECK_THAT(Run(Shell(agent + "echo log in >&2; exit 3")), Contains("status 3: log in"));
}

TEST_CASE_METHOD(ProgramFixture, "Cancelling kills a program and its children") {
  const auto file =
      std::filesystem::temp_directory_path() / absl::StrCat("sharder-pids-", getpid());
  Handle run = loop.Run(Shell("sleep 600 & echo $$ $! > " + file.string() + "; wait"),
                        [](const auto&) { FAIL_CHECK("called back"); });
  std::string shell;
  std::string child;
  RunUntil([&] { return static_cast<bool>(std::ifstream(file) >> shell >> child); });
  std::filesystem::remove(file);

  run.reset();

  RunUntil([&] { return !std::filesystem::exists("/proc/" + shell); });
  // Reaping the child is up to init, but a zombie has no command line.
  RunUntil([&] { return loop.ReadFile("/proc/" + child + "/cmdline", 100).value_or("").empty(); });
}

TEST_CASE_METHOD(ProgramFixture, "What a fleet's program has started ends with it") {
  // The child keeps the output open.
  Command command = Shell("sleep 600 & printf $!");
  command.fleet_history = std::make_shared<RunHistory>();
  const std::string child = Run(command);
  REQUIRE_THAT(child, Catch::Matches("[0-9]+"));
  RunUntil([&] { return loop.ReadFile("/proc/" + child + "/cmdline", 100).value_or("").empty(); });
}

TEST_CASE_METHOD(ProgramFixture, "The standard error of a fleet's program is in no message") {
  Command command =
      Shell(R"(sleep 600 & printf '%s in %s, %s' "$LONG" "$SHORT" "$PEM" >&2; exit 3)");
  command.env = {
      {"LONG", std::string(600, 'a')}, {"SHORT", "eu"}, {"PEM", "first line\nsecond line\n"}};
  command.fleet_history = std::make_shared<RunHistory>();
  absl::Status status;
  const Handle run = loop.Run(command, [&](const auto& output) { status = output.status(); });
  RunUntil([&] { return !status.ok(); });
  CHECK(status.message() == R"("sh" exited with status 3)");
  CHECK(status.GetPayload(kStandardError).value() == "$LONG in eu, $PEM");
}

TEST_CASE_METHOD(ProgramFixture, "What we inherit from a fleet's programs does not stay a zombie") {
  REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
  const absl::Cleanup restore = [] { prctl(PR_SET_CHILD_SUBREAPER, 0); };
  // The child leaves the process group, and has ended when its output does.
  Command command = Shell("printf $( (setsid sh -c 'echo $$' &) )");
  command.fleet_history = std::make_shared<RunHistory>();
  const std::string child = Run(command);
  REQUIRE_THAT(child, Catch::Matches("[0-9]+"));
  Run(command);
  RunUntil([&] { return !std::filesystem::exists("/proc/" + child); });
}

}  // namespace
}  // namespace sharder
