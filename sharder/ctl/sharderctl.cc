#include "sharder/ctl/sharderctl.h"

#include <utility>

#include "sharder/base/text.h"
#include "sharder/ctl/commands.h"
#include "sharder/ctl/completion.h"
#include "sharder/ctl/session.h"

namespace sharder {
namespace {

Outcome Dispatch(const std::vector<std::string>& words, const std::string& version,
                 std::ostream& out, std::ostream& err) {
  if (!words.empty() && words.front() == kCompleteCommand) {
    for (const std::string& word : Complete({words.begin() + 1, words.end()})) out << word << "\n";
    return ExitCode::kOk;
  }
  absl::StatusOr<Invocation> invocation = ParseInvocation(words);
  if (!invocation.ok()) return invocation.status();
  if (!invocation->help.empty()) {
    (words.empty() ? err : out) << invocation->help;
    return words.empty() ? ExitCode::kUsage : ExitCode::kOk;
  }
  const CommandSpec& command = *FindCommand(invocation->command);
  Session session(*std::move(invocation), version, out, err);
  return command.run(session);
}

}  // namespace

int Sharderctl(const std::vector<std::string>& words, const std::string& version, std::ostream& out,
               std::ostream& err) {
  Outcome outcome = Dispatch(words, version, out, err);
  if (!out.flush() && outcome.ok()) outcome = absl::DataLossError("cannot write the output");
  if (outcome.ok()) return static_cast<int>(*outcome);
  err << "sharderctl: " << Printable(outcome.status().message()) << "\n";
  return static_cast<int>(ExitCodeOf(outcome.status()));
}

}  // namespace sharder
