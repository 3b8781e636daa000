// Decides what a Secret or a ClusterProfile may use of ours: a plugin, and a proxy.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/fleet/access/allowed_servers.h"
#include "sharder/fleet/access/provider_file.h"
#include "sharder/kube/config/access_request.h"

namespace sharder {

struct Access {
  RestConfig config;
  std::vector<std::string> notes;  // What was asked for and is not heeded, one sentence each.
};

struct AccessPolicy {
  // Of several `ways`, it takes the one whose provider comes first in `providers`. An error names
  // the flag that would allow what was refused, and quotes no argument and no variable's value.
  absl::StatusOr<Access> Grant(const std::vector<AccessRequest>& ways) const;

  AllowedServers servers;
  std::vector<PluginProvider> providers;
};

}  // namespace sharder
