// The rules for the parts of a RestConfig, which are the same in every format that describes one.
// Each function reports its faults on the Field that it is given.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "sharder/base/url.h"
#include "sharder/kube/config/access_request.h"
#include "sharder/kube/config/rest_config.h"
#include "sharder/yaml/field.h"

namespace sharder {

// An API server's URL, which may have a path prefix.
absl::StatusOr<ServerUrl> ParseApiServerUrl(absl::string_view text,
                                            absl::string_view default_scheme);

std::string ReadHeaderValue(const Field& field);
std::string ReadServerName(const Field& field);
// `bytes` is what `field` holds, once decoded. Empty gives empty.
std::string ReadPem(const Field& field, absl::string_view bytes);
// Reads these two fields of `user`, once the config's token has been read.
void ReadBasicAuth(const Field& user, const Field& name, const Field& password, RestConfig& config);

std::vector<std::string> ReadPluginArguments(const Field& list);
// From a map of names to values.
PluginVariables ReadPluginVariables(const Field& map);
void CheckVariableName(const Field& field, absl::string_view name);

// Fails if the field is there at all. `what` is a plural: "file paths".
void RefuseInSecret(const Field& field, absl::string_view what);
// What a Secret or a ClusterProfile must have beside that: TLS, and credentials or a provider.
absl::Status CheckUsesTls(const RestConfig& config);
absl::Status CheckSelfContained(const AccessRequest& request);

}  // namespace sharder
