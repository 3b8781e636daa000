// "Did you mean ...?"
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace sharder {

// The candidate that `word` is most likely a slip for; empty if none is close.
std::string Nearest(absl::string_view word, const std::vector<std::string>& candidates);

// `did you mean "x"?`, or else a short list of the candidates.
std::string Suggestion(absl::string_view word, const std::vector<std::string>& candidates);

}  // namespace sharder
