// Edits the workloads in a file of manifests, and passes every other document on as it is.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sharder/inject/options.h"

namespace sharder {

inline constexpr size_t kMaxManifestBytes = size_t{64} << 20;

struct EditedManifests {
  std::string text;
  std::vector<std::string> notes;  // For the user, a line each.
};

// `workload` is a name, or empty for all.
absl::StatusOr<EditedManifests> InjectManifests(absl::string_view bytes,
                                                const std::string& workload,
                                                const InjectOptions& options);
absl::StatusOr<EditedManifests> UninjectManifests(absl::string_view bytes,
                                                  const std::string& workload);

}  // namespace sharder
