// Turns the command line, the environment and the config file into what the daemon is to do.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sharder/base/host.h"
#include "sharder/base/log.h"
#include "sharder/base/url.h"
#include "sharder/control/options.h"

namespace sharder {

struct AdminTlsFiles {
  std::string cert_file;
  std::string key_file;
  std::string client_ca_file;
};

struct Settings {
  // Help or version text. If it is not empty, print it and exit: the rest is not filled in.
  std::string output;

  SharderOptions sharder;  // All but `identity`.
  // None for an endpoint that is turned off. An empty host means all interfaces, and port 0 any.
  std::optional<HostPort> health = HostPort{"", 8081};
  std::optional<HostPort> metrics = HostPort{"", 8080};
  std::optional<HostPort> admin = HostPort{"127.0.0.1", 8082};
  bool metrics_secure = true;
  std::optional<AdminTlsFiles> admin_tls;  // Always there if `admin` is not on loopback.
  LogSettings log;
  absl::Duration shutdown_timeout = absl::Seconds(15);  // May be zero or infinite.
  std::vector<std::string> notes;  // To be logged once: what was accepted but has no effect.
};

// `args` is without the program's name. An error is one line that names the cause and the fix.
absl::StatusOr<Settings> LoadSettings(const std::vector<std::string>& args, const Host& host,
                                      absl::string_view version);

}  // namespace sharder
