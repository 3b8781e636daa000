// The daemon's command line, cut into flags. What their values mean is decided in settings.cc.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace sharder {

// The last value of each flag that was given, by its name with the dashes. A bare switch is "true".
using Flags = std::map<std::string, std::string>;

absl::StatusOr<Flags> ParseFlags(const std::vector<std::string>& args);

std::string HelpText();

}  // namespace sharder
