// How to reach one API server, and as whom. Holds credentials: never log it.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sharder/base/http.h"

namespace sharder {

using PluginVariables = std::vector<std::pair<std::string, std::string>>;

struct ExecPlugin {
  std::string api_version;
  std::string command;
  std::vector<std::string> args;
  PluginVariables env;
  bool provide_cluster_info = false;
  std::string install_hint;
  std::string config_json;  // The cluster's extension for plugins; may be empty.

  friend bool operator==(const ExecPlugin&, const ExecPlugin&) = default;
};

struct RestConfig {
  // A PEM that comes from one of the files below is read again when it is rotated.
  Endpoint endpoint;
  std::string ca_file;
  std::string client_cert_file;
  std::string client_key_file;

  std::string token;
  std::string token_file;
  std::optional<ExecPlugin> exec;
  // Sent with every request: basic authentication and impersonation.
  std::vector<std::pair<std::string, std::string>> headers;

  std::string ns;  // The context's or the pod's namespace, if known.

  friend bool operator==(const RestConfig&, const RestConfig&) = default;
};

}  // namespace sharder
