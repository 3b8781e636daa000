// Finds and reads kubeconfigs as kubectl does. An error is one line with the file, the field and
// the fix, and never quotes a credential.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sharder/base/host.h"
#include "sharder/kube/config/access_request.h"
#include "sharder/kube/config/rest_config.h"

namespace sharder {

// Of each of the lists `clusters`, `users` and `contexts`.
inline constexpr size_t kMaxKubeconfigEntries = 5'000;

inline constexpr absl::string_view kServiceAccountFolder =
    "/var/run/secrets/kubernetes.io/serviceaccount";

struct KubeconfigChoice {
  std::string path;     // --kubeconfig
  std::string context;  // --context; empty for the current one.
  std::string service_account_folder = std::string(kServiceAccountFolder);
};

// Uses the first that exists of: `choice.path`, the files that KUBECONFIG lists, the pod's service
// account, and ~/.kube/config. Applies the proxy variables, and checks the files that it names.
absl::StatusOr<RestConfig> LoadRestConfig(const Host& host, const KubeconfigChoice& choice = {});

struct KubeContext {
  std::string name;
  absl::StatusOr<RestConfig> config;
};

// Every context in `bytes`, which were read from `path`, in order of name. Opens no file.
absl::StatusOr<std::vector<KubeContext>> ParseAllContexts(const Host& host, const std::string& path,
                                                          absl::string_view bytes);

// The current or only context of a kubeconfig from a source that may not use our files, programs
// or identity. Its server must have verified TLS, and its `exec` only names a provider.
absl::StatusOr<AccessRequest> ParseInlineKubeconfig(absl::string_view bytes);

}  // namespace sharder
