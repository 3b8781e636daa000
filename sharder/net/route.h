// An Endpoint, parsed.
#pragma once

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "sharder/base/http.h"
#include "sharder/base/url.h"
#include "sharder/net/tls.h"

namespace sharder {

struct Route {
  // An error is kUnavailable.
  static absl::StatusOr<std::shared_ptr<const Route>> Parse(const Endpoint& endpoint);

  const ServerUrl& first_hop() const { return proxy ? *proxy : server; }

  ServerUrl server;
  std::optional<ServerUrl> proxy;
  TlsSettings tls;  // Empty for plain HTTP.
};

}  // namespace sharder
