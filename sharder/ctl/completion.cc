#include "sharder/ctl/completion.h"

#include <algorithm>
#include <set>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "sharder/base/text.h"
#include "sharder/ctl/commands.h"
#include "sharder/ctl/session.h"

namespace sharder {
namespace {

// COMP_WORDS is split at ":" and "=" too, so the line is split anew, and what bash takes for an
// earlier word is cut from each candidate.
constexpr char kBashScript[] = R"sh(_sharderctl() {
  local line=${COMP_LINE:0:COMP_POINT} words candidate
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  local last=${words[${#words[@]}-1]}
  local earlier=${last%"${last##*[:=]}"}
  COMPREPLY=()
  while IFS= read -r candidate; do
    COMPREPLY+=("${candidate#"$earlier"}")
  done < <("${words[0]}" __complete "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _sharderctl sharderctl
)sh";

constexpr char kZshScript[] = R"sh(#compdef sharderctl
_sharderctl() {
  local -a candidates
  candidates=(${(f)"$("${words[1]}" __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#candidates )); then compadd -a candidates; else _files; fi
}
if [[ $funcstack[1] == _sharderctl ]]; then _sharderctl "$@"; else compdef _sharderctl sharderctl; fi
)sh";

constexpr char kFishScript[] = R"sh(function __sharderctl_complete
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    set -l program $words[1]
    set -e words[1]
    set -l candidates ($program __complete $words "$last" 2>/dev/null)
    if set -q candidates[1]
        printf '%s\n' $candidates
    else
        __fish_complete_path "$last"
    end
end
complete -c sharderctl -f -a '(__sharderctl_complete)'
)sh";

// What the words before the one to complete have said.
struct Context {
  Invocation invocation;
  const CommandSpec* command = nullptr;
  std::vector<FlagSpec> flags = GlobalFlags();
  std::optional<FlagSpec> wants_value;
};

std::vector<std::string> NamesOf(const FlagSpec& flag) { return absl::StrSplit(flag.names, ','); }

std::optional<FlagSpec> FlagNamed(const Context& context, const std::string& name) {
  for (const FlagSpec& flag : context.flags) {
    const std::vector<std::string> names = NamesOf(flag);
    if (std::count(names.begin(), names.end(), name) > 0) return flag;
  }
  return std::nullopt;
}

// The line is unfinished, so mistakes in it are passed over.
void ReadWord(const std::string& word, Context& context) {
  if (context.wants_value) {
    context.wants_value->store(context.invocation, word).IgnoreError();
    context.wants_value.reset();
  } else if (absl::StartsWith(word, "-")) {
    const size_t equals = word.find('=');
    std::optional<FlagSpec> flag = FlagNamed(context, word.substr(0, equals));
    if (!flag || flag->value.empty()) return;
    if (equals == std::string::npos) {
      context.wants_value = std::move(flag);
    } else {
      flag->store(context.invocation, word.substr(equals + 1)).IgnoreError();
    }
  } else if (context.command != nullptr) {
    context.invocation.args.push_back(word);
  } else {
    context.command = FindCommand(word);
    if (context.command == nullptr) return;
    context.flags.insert(context.flags.end(), context.command->flags.begin(),
                         context.command->flags.end());
  }
}

std::set<std::string> NamesFromSharder(const Context& context, WordKind kind) {
  const Invocation& invocation = context.invocation;
  std::ostringstream unseen;
  Session session(invocation, "", unseen, unseen);
  const auto status = session.GetStatus("", Detail::kResources, absl::Seconds(2));
  if (!status.ok()) return {};

  const std::string only = invocation.ring.empty() ? invocation.arg(0) : invocation.ring;
  std::set<std::string> names;
  for (const api::Ring& ring : status->rings()) {
    if (kind == WordKind::kRing) names.insert(ring.name());
    if (!only.empty() && ring.name() != only) continue;
    for (const api::Shard& shard : ring.shards()) {
      if (kind == WordKind::kShard) names.insert(shard.name());
    }
    for (const api::Watch& watch : ring.watches()) {
      if (kind == WordKind::kResource) names.insert(watch.resource());
      if (kind == WordKind::kCluster) names.insert(watch.cluster());
    }
  }
  return names;
}

std::set<std::string> WordsOfKind(const Context& context, WordKind kind, const std::string& value) {
  if (kind == WordKind::kAnything) return {};
  if (kind == WordKind::kChoice) return absl::StrSplit(value, '|');
  if (kind != WordKind::kCommand) return NamesFromSharder(context, kind);
  std::set<std::string> names;
  for (const CommandSpec& command : Commands()) names.insert(command.name);
  return names;
}

std::set<std::string> CandidatesFor(const Context& context, const std::string& last) {
  if (context.wants_value) {
    return WordsOfKind(context, context.wants_value->kind, context.wants_value->value);
  }
  if (absl::StartsWith(last, "-")) {
    std::set<std::string> names = {"--help"};
    for (const FlagSpec& flag : context.flags) names.insert(NamesOf(flag).back());
    return names;
  }
  if (context.command == nullptr) return WordsOfKind(context, WordKind::kCommand, "");
  const size_t index = context.invocation.args.size();
  if (index >= context.command->args.size()) return {};
  const ArgSpec& arg = context.command->args[index];
  return WordsOfKind(context, arg.kind, arg.name);
}

// Bash inserts a candidate as it is, and a cluster's name can be anything.
bool NeedsNoQuotes(const std::string& word) {
  return !word.empty() && std::all_of(word.begin(), word.end(), [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-_.:/@", c);
  });
}

}  // namespace

std::vector<std::string> Complete(std::vector<std::string> words) {
  if (words.empty()) words.emplace_back();
  std::string last = words.back();
  words.pop_back();
  std::string prefix;
  if (const size_t equals = last.find('='); absl::StartsWith(last, "--") && equals != last.npos) {
    words.push_back(last.substr(0, equals));
    prefix = last.substr(0, equals + 1);
    last.erase(0, equals + 1);
  }

  Context context;
  for (const FlagSpec& flag : GlobalFlags()) {
    const char* value = flag.variable.empty() ? nullptr : std::getenv(flag.variable.c_str());
    if (value != nullptr) flag.store(context.invocation, value).IgnoreError();
  }
  for (const std::string& word : words) ReadWord(word, context);
  std::vector<std::string> candidates;
  for (const std::string& word : CandidatesFor(context, last)) {
    if (absl::StartsWith(word, last) && NeedsNoQuotes(word)) candidates.push_back(prefix + word);
  }
  return candidates;
}

Outcome RunCompletion(Session& session) {
  const std::string shell = session.invocation().arg(0);
  for (const auto& [name, script] : {std::pair<const char*, const char*>{"bash", kBashScript},
                                     {"zsh", kZshScript},
                                     {"fish", kFishScript}}) {
    if (shell != name) continue;
    session.out() << script;
    return ExitCode::kOk;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("there is no completion for ", Quoted(shell), "; write bash, zsh or fish"));
}

}  // namespace sharder
