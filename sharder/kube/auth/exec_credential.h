// The exchange with a kubeconfig's exec plugin.
#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sharder/base/env.h"
#include "sharder/kube/config/identity.h"

namespace sharder {

Command ExecCommand(const ExecPlugin& plugin, const Endpoint& endpoint);

// The token, the client certificate or both that the plugin has issued for `endpoint`, with the
// expiry that it states. Errors never quote the output.
absl::StatusOr<Identity> ParseExecCredential(const ExecPlugin& plugin, const Endpoint& endpoint,
                                             absl::string_view output);

}  // namespace sharder
