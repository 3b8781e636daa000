#include "sharder/net/route.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace sharder {

absl::StatusOr<std::shared_ptr<const Route>> Route::Parse(const Endpoint& endpoint) {
  auto route = std::make_shared<Route>();
  absl::StatusOr<ServerUrl> server = ServerUrl::Parse(endpoint.url, "");
  if (!server.ok()) {
    return absl::UnavailableError(absl::StrCat("the server's URL ", server.status().message()));
  }
  route->server = *std::move(server);

  if (!endpoint.proxy_url.empty()) {
    absl::StatusOr<ServerUrl> proxy = ServerUrl::Parse(endpoint.proxy_url, "");
    if (!absl::StartsWithIgnoreCase(endpoint.proxy_url, "http://")) {
      proxy = absl::InvalidArgumentError("has a scheme that is not supported; use http://");
    }
    if (!proxy.ok()) {
      return absl::UnavailableError(absl::StrCat("the proxy's URL ", proxy.status().message()));
    }
    route->proxy = *std::move(proxy);
  }

  if (route->server.tls()) {
    absl::StatusOr<TlsSettings> tls = TlsSettings::Parse(endpoint, route->server.address.host);
    if (!tls.ok()) return absl::UnavailableError(tls.status().message());
    route->tls = *std::move(tls);
  }
  return route;
}

}  // namespace sharder
