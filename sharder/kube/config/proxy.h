// Which proxy a connection goes through, by the rules of Go's HTTP client.
#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sharder/base/host.h"
#include "sharder/base/url.h"

namespace sharder {

// Checks a proxy's URL, and returns it in full.
absl::StatusOr<std::string> ParseProxyUrl(absl::string_view text);

// The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY give for `server`; empty for none.
absl::StatusOr<std::string> ProxyFor(const Host& host, const ServerUrl& server);

// Those of the host's variables that ProxyFor reads.
std::map<std::string, std::string> ProxyVariables(const Host& host);

}  // namespace sharder
