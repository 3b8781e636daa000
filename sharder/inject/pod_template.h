// Puts sharder-run into the pod template of a Deployment or StatefulSet, and takes it out again.
#pragma once

#include "absl/status/status.h"
#include "sharder/inject/options.h"
#include "sharder/yaml/document.h"

namespace sharder {

bool IsInjected(const DocumentNode& pod_template);

// Replaces an earlier injection. Where the template does not say enough, the error names the flag.
absl::Status Inject(DocumentNode& pod_template, InjectOptions options);

// Keeps what others have changed since the injection.
absl::Status Uninject(DocumentNode& pod_template);

}  // namespace sharder
