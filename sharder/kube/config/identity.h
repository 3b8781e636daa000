// Turns a RestConfig into what a request is sent with. Errors never quote a credential.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sharder/base/host.h"
#include "sharder/kube/config/rest_config.h"

namespace sharder {

inline constexpr size_t kMaxCredentialFileBytes = size_t{1} << 20;

struct Identity {
  Endpoint endpoint;
  std::string bearer_token;
  std::optional<absl::Time> expiry;  // Of the token or the client certificate, where known.
};

// A token as it was saved, without the white space around it.
absl::StatusOr<std::string> CleanToken(absl::string_view bytes);

// The inline credentials and those in files. It neither checks them nor sets `expiry`.
absl::StatusOr<Identity> ReadIdentity(const Host& host, const RestConfig& config);

// Checks the client certificate and its key, and brings `expiry` forward to theirs or the token's.
absl::Status InspectIdentity(Identity& identity);

// Whether the files can be read, and all certificates and keys are sound. Costs a millisecond or
// two.
absl::Status CheckCredentials(const Host& host, const RestConfig& config);
// The same for a config that may name no file.
absl::Status CheckInlineCredentials(const RestConfig& config);

}  // namespace sharder
