// Points a container's probes at sharder-run, which asks the controller only while that should
// answer.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/yaml/document.h"

namespace sharder {

struct RedirectedProbes {
  std::vector<std::string> flags;  // For sharder-run.
  Document handlers;               // What RestoreProbes needs.
};

// Their timing stays as it is. A liveness and a readiness probe are added where there is none.
absl::StatusOr<RedirectedProbes> RedirectProbes(DocumentNode& container, int port);
void RestoreProbes(DocumentNode& container, const DocumentNode& handlers);

}  // namespace sharder
