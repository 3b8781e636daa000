// The rules for the parts of a RestConfig, which are the same in every format that describes one.
// Each function reports its faults on the Field that it is given.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "sharder/base/url.h"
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

// Fails if the field is there at all. `what` is a plural: "exec plugins".
void RefuseInSecret(const Field& field, absl::string_view what);
// What a config from a Secret must have beside that: TLS, and credentials of its own.
absl::Status CheckSelfContained(const RestConfig& config);

}  // namespace sharder
