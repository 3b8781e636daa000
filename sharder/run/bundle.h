// Copies sharder-run to where another image can run it, whatever C library that has, or none.
//
//   FOLDER/sharder-run   a static launcher, which starts the next two
//   FOLDER/lib/ld.so     our dynamic loader, beside the libraries that it has loaded
//   FOLDER/lib/sharder-run
#pragma once

#include <string>

#include "absl/status/status.h"

namespace sharder {

absl::Status InstallBundle(const std::string& folder);

// The launcher keeps the image's LD_PRELOAD from our loader. This puts it back, for the controller.
void RestorePreload();

}  // namespace sharder
