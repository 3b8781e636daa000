// One fuzz target for each parser. Each has its seeds in corpus/NAME.
#pragma once

#include <map>
#include <stdexcept>
#include <string>

#include "absl/strings/string_view.h"

namespace sharder::fuzz {

// Returns whether the parser accepted the input, and throws if it broke one of its promises.
using Target = bool (*)(absl::string_view input);

const std::map<std::string, Target>& Targets();

inline void Expect(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

bool FuzzManifests(absl::string_view input);
bool FuzzRelayedBody(absl::string_view input);  // It accepts what has labels to hide.
bool FuzzRelayedReply(absl::string_view input);
bool FuzzRelayedRequest(absl::string_view input);

}  // namespace sharder::fuzz
