// The exchange with a kubeconfig's exec plugin.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sharder/base/env.h"
#include "sharder/kube/config/rest_config.h"

namespace sharder {

// Holds a token, a certificate with its key, or both.
struct ExecCredential {
  std::string token;
  std::string client_cert_pem;
  std::string client_key_pem;
  std::optional<absl::Time> expiry;
};

Command ExecCommand(const ExecPlugin& plugin, const Endpoint& endpoint);

// Errors never quote the output.
absl::StatusOr<ExecCredential> ParseExecCredential(const ExecPlugin& plugin,
                                                   absl::string_view output);

}  // namespace sharder
