// How a Secret or a ClusterProfile wants its cluster to be reached. Holds credentials: never log
// it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/kube/config/rest_config.h"

namespace sharder {

// Its writer is not trusted, so it is of no use until an AccessPolicy has granted it.
struct AccessRequest {
  RestConfig config;   // Has no plugin and names no file. It may name a proxy.
  absl::Status fault;  // Of one among several ways, which matters only if that way is chosen.

  // The name of one of the administrator's plugins; empty if `config` has the credentials.
  std::string provider;
  // A fault in these two matters only if the provider's policy heeds them.
  absl::StatusOr<std::vector<std::string>> args = std::vector<std::string>();
  absl::StatusOr<PluginVariables> env = PluginVariables();
  std::string config_json;
  // The provider's own settings always count in place of these two.
  std::string api_version;
  bool provide_cluster_info = false;
};

}  // namespace sharder
