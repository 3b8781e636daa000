#include "sharder/ctl/invocation.h"

#include <algorithm>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/admin/call.h"
#include "sharder/base/text.h"
#include "sharder/ctl/catalog.h"
#include "sharder/ctl/commands.h"
#include "sharder/ctl/help.h"
#include "sharder/yaml/suggest.h"

namespace sharder {
namespace {

absl::Status UnknownCommand(const std::string& name) {
  std::vector<std::string> names;
  for (const CommandSpec& command : Commands()) names.push_back(command.name);
  return absl::InvalidArgumentError(
      absl::StrCat("there is no command ", Quoted(name), "; ", Suggestion(name, names)));
}

// Splits a command line into the values of flags and the other words. It knows the flags of all
// commands, so that any flag may come before the command's name, as with kubectl.
class CommandLine {
 public:
  absl::Status Parse(const std::vector<std::string>& words) {
    app_.set_help_flag();
    app_.allow_extras();
    app_.add_flag("-h,--help", help);
    app_.add_flag("--version", version);
    for (const FlagSpec& flag : GlobalFlags()) Declare(flag);
    for (const CommandSpec& command : Commands()) {
      for (const FlagSpec& flag : command.flags) Declare(flag);
    }
    std::vector<std::string> reversed;
    for (auto word = words.rbegin(); word != words.rend(); ++word) {
      // CLI11 would take the word after "--cluster=" as its value.
      const bool empty_value = absl::StartsWith(*word, "--") && word->find('=') == word->size() - 1;
      if (empty_value) reversed.emplace_back();
      reversed.push_back(word->substr(0, word->size() - (empty_value ? 1 : 0)));
      // It would also keep the "=" of "-n=shop".
      if (word->size() > 3 && word->find('=') == 2 && (*word)[0] == '-')
        reversed.back().erase(2, 1);
    }
    try {
      app_.parse(reversed);
    } catch (const CLI::Error& error) {
      return absl::InvalidArgumentError(error.what());
    }
    bool flags_ended = false;
    for (const std::string& word : app_.remaining()) {
      if (!flags_ended && word == "--") {
        flags_ended = true;
      } else {
        (!flags_ended && word.size() > 1 && word[0] == '-' ? unknown_flags : others)
            .push_back(word);
      }
    }
    return absl::OkStatus();
  }

  // Fails for a flag that is not one of `flags`.
  absl::Status Store(const std::vector<FlagSpec>& flags, Invocation& invocation) {
    std::vector<std::string> names;
    for (const FlagSpec& flag : flags) {
      names.push_back(LongName(flag));
      for (const std::string& value : app_.get_option(names.back())->results()) {
        const absl::Status stored = flag.store(invocation, value);
        if (stored.ok()) continue;
        return absl::InvalidArgumentError(
            absl::StrCat(names.back(), " must be ", stored.message(), ", not ", Quoted(value)));
      }
    }
    for (const CLI::Option* option : declared_) {
      if (option->empty() || std::count(names.begin(), names.end(), option->get_name()) > 0) {
        continue;
      }
      unknown_flags.push_back(option->get_name());
    }
    if (unknown_flags.empty()) return absl::OkStatus();
    const std::string flag = unknown_flags.front().substr(0, unknown_flags.front().find('='));
    const std::string nearest = Nearest(flag, names);
    return absl::InvalidArgumentError(absl::StrCat(
        invocation.command, " has no flag ", Quoted(flag), "; ",
        nearest.empty() ? absl::StrCat("see \"sharderctl help ", invocation.command, "\"")
                        : absl::StrCat("did you mean ", nearest, "?")));
  }

  bool help = false;
  bool version = false;
  std::vector<std::string> others;
  std::vector<std::string> unknown_flags;

 private:
  static std::string LongName(const FlagSpec& flag) {
    return flag.names.substr(flag.names.find("--"));
  }

  void Declare(const FlagSpec& flag) {
    if (app_.get_option_no_throw(LongName(flag)) != nullptr) return;
    CLI::Option* option = flag.value.empty() ? app_.add_flag(flag.names)
                                             : app_.add_option(flag.names)->type_name(flag.value);
    option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)->envname(flag.variable);
    declared_.push_back(option);
  }

  CLI::App app_;
  std::vector<const CLI::Option*> declared_;
};

absl::Status CheckArgs(const CommandSpec& command, const std::vector<std::string>& args) {
  std::string mistake;
  if (args.size() > command.args.size()) {
    mistake = absl::StrCat("unexpected argument ", Quoted(args[command.args.size()]));
  }
  for (size_t i = 0; i < command.args.size() && mistake.empty(); ++i) {
    // An empty word is most likely an unset variable, which must not come to mean "all rings".
    if (i < args.size() ? args[i].empty() : command.args[i].required) {
      mistake = absl::StrCat(command.args[i].name, " is missing");
    }
  }
  if (mistake.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(mistake, "; usage: sharderctl ", Synopsis(command)));
}

// "kubectl get -o name" puts the type before a name.
void DropTypes(const CommandSpec& command, std::vector<std::string>& args) {
  for (size_t i = 0; i < std::min(args.size(), command.args.size()); ++i) {
    const WordKind kind = command.args[i].kind;
    const size_t slash = args[i].find('/');
    if (slash == std::string::npos || (kind != WordKind::kRing && kind != WordKind::kShard))
      continue;
    const ApiResource& type = kind == WordKind::kRing ? RingResource() : LeaseResource();
    // With no further word, it is the object to explain.
    const bool is_object = command.name == "explain" && args.size() == 1;
    if (!is_object && IsSpelling(args[i].substr(0, slash), type)) args[i].erase(0, slash + 1);
  }
}

// Names travel in protobuf, which holds UTF-8 only.
absl::Status CheckNamesAreText(const Invocation& invocation) {
  std::vector<std::string> names = {invocation.cluster.value_or(""), invocation.ns, invocation.ring,
                                    invocation.algorithm};
  for (const auto* list :
       {&invocation.args, &invocation.add, &invocation.remove, &invocation.cordon}) {
    names.insert(names.end(), list->begin(), list->end());
  }
  for (const std::string& name : names) {
    if (Printable(name) == name) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(Quoted(name), " has a control character or is not UTF-8"));
  }
  return absl::OkStatus();
}

}  // namespace

ExitCode ExitCodeOf(const absl::Status& status) {
  if (LeaderNamedBy(status)) return ExitCode::kStandby;
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument:
      return ExitCode::kUsage;
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kDeadlineExceeded:
      return ExitCode::kUnreachable;
    case absl::StatusCode::kNotFound:
      return ExitCode::kNotFound;
    default:
      return ExitCode::kRefused;
  }
}

absl::StatusOr<Invocation> ParseInvocation(const std::vector<std::string>& words) {
  CommandLine parsed;
  if (absl::Status status = parsed.Parse(words); !status.ok()) return status;
  std::vector<std::string>& others = parsed.others;
  if (parsed.version) return Invocation{.command = "version", .client_only = true};
  if (!others.empty() && others.front() == "help") {
    parsed.help = true;
    others.erase(others.begin());
  }
  if (others.empty()) {
    if (parsed.help || words.empty()) return Invocation{.help = HelpFor(nullptr)};
    return absl::InvalidArgumentError("COMMAND is missing; see \"sharderctl help\"");
  }
  const CommandSpec* command = FindCommand(others.front());
  if (command == nullptr) return UnknownCommand(others.front());
  if (parsed.help) return Invocation{.help = HelpFor(command)};

  Invocation invocation{.command = command->name, .args = {others.begin() + 1, others.end()}};
  std::vector<FlagSpec> flags = GlobalFlags();
  flags.insert(flags.end(), command->flags.begin(), command->flags.end());
  absl::Status status = parsed.Store(flags, invocation);
  DropTypes(*command, invocation.args);
  status.Update(CheckArgs(*command, invocation.args));
  status.Update(CheckNamesAreText(invocation));
  if (!status.ok()) return status;
  return invocation;
}

}  // namespace sharder
