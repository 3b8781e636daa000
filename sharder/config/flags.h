// The daemon's command line, cut into flags. What their values mean is decided in settings.cc.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/cli/program_flags.h"

namespace sharder {

absl::StatusOr<Flags> ParseFlags(const std::vector<std::string>& args);

std::string HelpText();

}  // namespace sharder
