// Reads the rings in a file of manifests, with no cluster.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sharder/admin/permissions.h"

namespace sharder {

struct RingFile {
  // An error names the line or the ring, and the fix.
  static absl::StatusOr<RingFile> Parse(absl::string_view bytes,
                                        const Selector& default_namespace_selector);

  std::vector<RingSpec> rings;
  Scopes scopes;  // From the CustomResourceDefinitions beside them.
};

}  // namespace sharder
