// One fuzz target for each parser. Each has its seeds in corpus/NAME.
#pragma once

#include <map>
#include <string>

#include "absl/strings/string_view.h"

namespace sharder::fuzz {

// Returns whether the parser accepted the input, and throws if it broke one of its promises.
using Target = bool (*)(absl::string_view input);

const std::map<std::string, Target>& Targets();

}  // namespace sharder::fuzz
