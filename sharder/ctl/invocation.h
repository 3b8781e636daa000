// What sharderctl was asked to do, and how it says how that went.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace sharder {

// Scripts depend on these.
enum class ExitCode {
  kOk = 0,
  kNo = 1,  // There are problems, a plan is incomplete, or a wait ran out of time.
  kUsage = 2,
  kUnreachable = 3,
  kStandby = 4,
  kNotFound = 5,
  kRefused = 6,
};

ExitCode ExitCodeOf(const absl::Status& status);

// Who answers. See Router.
enum class Source { kAuto, kKubeconfig, kCluster, kLeader };

struct AdminTarget {
  bool given = false;  // By any flag or variable.
  std::string address = "127.0.0.1:8082";
  std::string ca_file;
  std::string cert_file;
  std::string key_file;
  std::string server_name;
};

struct Invocation {
  std::string command;
  std::vector<std::string> args;
  std::string help;  // If it is not empty, print it and do nothing else.

  AdminTarget admin;
  Source from = Source::kAuto;
  std::string sharder_ns;
  std::string sharder_config;
  std::string kubeconfig;
  std::string context;
  bool json = false;
  std::optional<absl::Duration> timeout;  // Positive, and perhaps infinite.

  // Each of these belongs to some commands only; see the table in commands.cc.
  std::optional<std::string> cluster;  // "" is the control cluster.
  std::string ns;
  std::string ring;
  std::string algorithm;
  std::string service_account;
  std::string file;
  std::string workload_kubeconfig;
  std::string workload;
  std::string container;
  std::string image;
  std::vector<std::string> entrypoint;
  std::vector<std::string> wrapper_flags;
  std::vector<std::string> add;
  std::vector<std::string> remove;
  std::vector<std::string> cordon;
  std::vector<std::string> resources;
  std::vector<std::string> cluster_scoped;
  bool cluster_wide = false;
  bool no_counts = false;
  bool dry_run = false;
  bool flux = false;
  bool client_only = false;

  // Empty if it was not given.
  std::string arg(size_t index) const { return index < args.size() ? args[index] : ""; }
};

// `words` is without the program's name. An error is one line.
absl::StatusOr<Invocation> ParseInvocation(const std::vector<std::string>& words);

}  // namespace sharder
