// The administrator's list of credential plugins, in the format of SIG Multicluster's
// cluster-inventory-api.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sharder/kube/config/rest_config.h"

namespace sharder {

inline constexpr size_t kMaxProviderFileBytes = size_t{1} << 20;

struct PluginProvider {
  // What becomes of the arguments and the variables that a Secret or a ClusterProfile gives.
  enum class ArgsPolicy { kIgnore, kAppend };
  enum class EnvPolicy { kIgnore, kAppendIfNotExists, kReplace };

  std::string name;
  ExecPlugin plugin;
  ArgsPolicy args_policy = ArgsPolicy::kIgnore;
  EnvPolicy env_policy = EnvPolicy::kIgnore;

  friend bool operator==(const PluginProvider&, const PluginProvider&) = default;
};

// In the order of the file, which is that of preference.
absl::StatusOr<std::vector<PluginProvider>> ParseProviderFile(absl::string_view bytes);

}  // namespace sharder
