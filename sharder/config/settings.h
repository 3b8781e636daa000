// Turns the command line, the environment and the config file into what the daemon is to do.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sharder/base/log.h"
#include "sharder/config/bind_address.h"
#include "sharder/control/options.h"
#include "sharder/kube/config/host.h"

namespace sharder {

struct AdminTlsFiles {
  std::string cert_file;
  std::string key_file;
  std::string client_ca_file;
};

struct LogSettings {
  enum class Time { kIso8601, kRfc3339, kRfc3339Nano, kEpoch, kMillis, kNanos };

  LogLevel level = LogLevel::kInfo;
  bool console = false;  // Or else JSON.
  Time time = Time::kIso8601;
};

struct Settings {
  // Help or version text. If it is not empty, print it and exit: the rest is not filled in.
  std::string output;

  SharderOptions sharder;  // All but `identity`.
  // An endpoint that is turned off has no address.
  std::optional<BindAddress> health = BindAddress{"", 8081};
  std::optional<BindAddress> metrics = BindAddress{"", 8080};
  std::optional<BindAddress> admin = BindAddress{"127.0.0.1", 8082};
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
