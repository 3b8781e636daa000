// The command line of sharder-run, checked and with its defaults filled in.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/base/host.h"
#include "sharder/base/url.h"
#include "sharder/kube/config/rest_config.h"
#include "sharder/run/controller_probe.h"
#include "sharder/shard/supervisor.h"

namespace sharder {

struct RunSettings {
  // If one of these is not empty, print it or install there, and do nothing else.
  std::string output;
  std::string install_folder;

  SupervisorOptions shard;
  std::vector<std::string> command;
  RestConfig cluster;
  std::string controller_kubeconfig;
  std::vector<std::string> election_leases;
  bool filter_gets = false;
  absl::Duration start_timeout = absl::Seconds(30);

  std::optional<HostPort> http_address;
  std::optional<ControllerProbe> liveness;
  std::optional<ControllerProbe> readiness;
};

// `args` is without the program's name. An error is one line with the cause and the fix.
absl::StatusOr<RunSettings> LoadRunSettings(const std::vector<std::string>& args, const Host& host,
                                            const std::string& host_name,
                                            const std::string& version);

}  // namespace sharder
