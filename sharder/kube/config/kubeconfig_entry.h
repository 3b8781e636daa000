// Reads the body of one `cluster` or `user` of a kubeconfig. Faults are reported on the Field.
#pragma once

#include <string>

#include "sharder/base/host.h"
#include "sharder/kube/config/rest_config.h"
#include "sharder/yaml/field.h"

namespace sharder {

// Where an entry comes from.
struct EntryOrigin {
  const Host* host = nullptr;  // Null for a Secret or a ClusterProfile, which is not trusted.
  std::string path;            // Of the kubeconfig. Relative paths start from its folder.
};

void ReadClusterEntry(const Field& cluster, const EntryOrigin& origin, RestConfig& config);
void ReadUserEntry(const Field& user, const EntryOrigin& origin, RestConfig& config);
ExecPlugin ReadExecPlugin(const Field& exec, const EntryOrigin& origin);

// What a cluster's extensions hold for exec plugins, as JSON; empty for nothing.
std::string ReadExecExtension(const Field& cluster);

}  // namespace sharder
