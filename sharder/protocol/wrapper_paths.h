// What sharder-run and the manifests that `sharderctl inject` writes agree on.
#pragma once

#include "absl/strings/string_view.h"

namespace sharder {

// Where the Pod's own credentials are mounted, when a writable volume has taken their usual place.
inline constexpr absl::string_view kWrapperCredentialsFolder = "/var/run/secrets/sharder-run";

}  // namespace sharder
