#include "sharder/ctl/help.h"

#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "sharder/ctl/table.h"

namespace sharder {
namespace {

void PrintFlags(absl::string_view title, const std::vector<FlagSpec>& flags, std::ostream& out) {
  if (flags.empty()) return;
  out << "\n" << title << ":\n";
  Table table;
  for (const FlagSpec& flag : flags) {
    table.Add(
        {absl::StrCat(absl::StrReplaceAll(flag.names, {{",", ", "}}), " ", flag.value), flag.help});
  }
  table.Print(out, "  ");
}

}  // namespace

std::string Synopsis(const CommandSpec& command) {
  std::string text = command.name;
  for (const ArgSpec& arg : command.args) {
    absl::StrAppend(&text, " ", arg.required ? arg.name : absl::StrCat("[", arg.name, "]"));
  }
  return text;
}

std::string HelpFor(const CommandSpec* command) {
  std::ostringstream out;
  if (command != nullptr) {
    out << command->summary << ".\n\nUsage: sharderctl " << Synopsis(*command) << " [flags]\n";
    if (!command->details.empty()) out << "\n" << command->details << "\n";
    PrintFlags("Flags", command->flags, out);
    PrintFlags("Flags of all commands", GlobalFlags(), out);
    return out.str();
  }
  out << "Shows what a sharder does with its rings, and steers them. A kubeconfig is all it "
         "needs.\n\n"
         "Usage: sharderctl COMMAND [flags]\n       kubectl sharder COMMAND [flags]\n\nCommands:\n";
  Table table;
  for (const CommandSpec& each : Commands()) table.Add({each.name, each.summary});
  table.Print(out, "  ");
  PrintFlags("Flags", GlobalFlags(), out);
  out << "\nExit codes: 0 done, 1 problems or out of time, 2 bad usage, 3 unreachable,\n"
         "4 a standby answered, 5 not found, 6 refused or failed.\n\n"
         "\"sharderctl help COMMAND\" describes a command.\n";
  return out.str();
}

}  // namespace sharder
