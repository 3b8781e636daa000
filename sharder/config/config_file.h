// Reads a SharderConfig, the file format of kubernetes-controller-sharding's sharder.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sharder/config/settings.h"

namespace sharder {

inline constexpr size_t kMaxConfigFileBytes = size_t{1} << 20;

struct ConfigFile {
  // The defaults, with the file applied. It has no election and no control cluster yet: flags have
  // a say in those.
  Settings settings;
  std::string kubeconfig;
  bool leader_elect = true;
  ElectionConfig election{"sharding-system", "sharder"};
};

// Reads "host:port", or "0" for an endpoint that is turned off.
absl::StatusOr<std::optional<HostPort>> ParseBindAddress(absl::string_view text);

// An error names the line, the field and the fix.
absl::StatusOr<ConfigFile> ParseConfigFile(absl::string_view bytes);

}  // namespace sharder
