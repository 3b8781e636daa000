#include "sharder/cli/program_flags.h"

#include <algorithm>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "sharder/base/text.h"
#include "sharder/yaml/suggest.h"

namespace sharder {
namespace {

absl::Status UnexpectedArgument(absl::Span<const ProgramFlag> specs, absl::string_view arg) {
  std::vector<std::string> names;
  for (const ProgramFlag& spec : specs) names.emplace_back(spec.name);
  const absl::string_view name = arg.substr(0, arg.find('='));  // The value may be a credential.
  const std::string nearest = Nearest(name, names);
  return absl::InvalidArgumentError(absl::StrCat(
      absl::StartsWith(arg, "-") ? "unknown flag " : "unexpected argument ", Quoted(name), "; ",
      nearest.empty() ? "see --help" : absl::StrCat("did you mean ", nearest, "?")));
}

// CLI11 takes the arguments last to first, and would give `--name=` the next one as its value.
std::vector<std::string> ForCli11(const std::vector<std::string>& args) {
  std::vector<std::string> words;
  for (const std::string& arg : args) {
    if (absl::StartsWith(arg, "--") && arg.find('=') == arg.size() - 1) {
      words.insert(words.end(), {arg.substr(0, arg.size() - 1), ""});
    } else {
      words.push_back(arg == "-h" ? "--help" : arg);
    }
  }
  std::reverse(words.begin(), words.end());
  return words;
}

}  // namespace

absl::StatusOr<Flags> ParseFlags(absl::Span<const ProgramFlag> specs,
                                 const std::vector<std::string>& args) {
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  for (const ProgramFlag& spec : specs) {
    // Even a value that must be there is optional to CLI11, or it would take the next flag for it.
    app.add_option(std::string(spec.name))
        ->expected(0, 1)
        ->default_str(spec.value.empty() ? "true" : std::string(1, '\0'))
        ->take_last();
  }
  try {
    app.parse(ForCli11(args));
  } catch (const CLI::Error& error) {
    return absl::InvalidArgumentError(absl::StrCat(Printable(error.what()), "; see --help"));
  }
  if (const auto extras = app.remaining(); !extras.empty())
    return UnexpectedArgument(specs, extras[0]);

  Flags flags;
  for (const ProgramFlag& spec : specs) {
    const std::string name(spec.name);
    const auto& values = app.get_option(name)->results();
    if (values.empty()) continue;
    if (absl::StrContains(values.back(), '\0')) {
      return absl::InvalidArgumentError(
          absl::StrCat(name, ": has no value; write ", name, "=", spec.value));
    }
    flags[name] = values.back();
  }
  return flags;
}

std::string DescribeFlags(absl::Span<const ProgramFlag> specs) {
  constexpr int kColumn = 39;
  std::string text;
  for (const ProgramFlag& spec : specs) {
    if (!spec.heading.empty()) absl::StrAppend(&text, "\n", spec.heading, ":\n");
    absl::StrAppendFormat(
        &text, "%-*s%s\n", kColumn, absl::StrCat("  ", spec.name, " ", spec.value),
        absl::StrReplaceAll(spec.help, {{"\n", "\n" + std::string(kColumn, ' ')}}));
  }
  return text;
}

}  // namespace sharder
