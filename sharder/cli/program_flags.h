// Cuts the command line of a program that has no subcommands into flags, and describes them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace sharder {

struct ProgramFlag {
  absl::string_view heading;  // Starts a new part of the help.
  absl::string_view name;
  absl::string_view value;  // Empty for a switch, whose value is optional.
  absl::string_view help;
};

// The last value of each flag that was given, by its name with the dashes. A bare switch is "true".
using Flags = std::map<std::string, std::string>;

absl::StatusOr<Flags> ParseFlags(absl::Span<const ProgramFlag> specs,
                                 const std::vector<std::string>& args);

// The part of a help text that lists the flags.
std::string DescribeFlags(absl::Span<const ProgramFlag> specs);

}  // namespace sharder
