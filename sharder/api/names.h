// Kubernetes' rules for names and labels. Whatever passes them is safe inside a selector.
#pragma once

#include "absl/strings/string_view.h"

namespace sharder {

bool IsLabelKey(absl::string_view text);
bool IsLabelValue(absl::string_view text);
bool IsDnsLabel(absl::string_view text);
bool IsDnsSubdomain(absl::string_view text);
// The API server's rule for any name. Anything else would make a path mean something else.
bool IsPathSegment(absl::string_view text);

}  // namespace sharder
