// The transport: HTTP as the event loop sees it.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sharder/base/handle.h"
#include "sharder/base/instant.h"

namespace sharder {

// Where a server is and how to trust it. Holds a private key: never log it.
struct Endpoint {
  std::string url;     // scheme://host[:port][/prefix], with no trailing slash.
  std::string ca_pem;  // The only roots to trust; empty for the system's.
  bool insecure_skip_tls_verify = false;
  std::string tls_server_name;
  std::string client_cert_pem;
  std::string client_key_pem;
  std::string proxy_url;  // Empty for a direct connection; proxy variables are already applied.
  // One of a fleet's many clusters. They take turns to open connections, and to run their plugins.
  bool of_fleet = false;

  friend bool operator==(const Endpoint&, const Endpoint&) = default;
};

struct HttpRequest {
  std::string method = "GET";
  std::string target;  // The escaped path and query, which follow the endpoint's prefix.
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
  // For the whole exchange. No byte is sent after it, by a retry or otherwise.
  Instant deadline = Instant::Future();
  // No byte is sent after this either, however long connecting takes. The reply may come later.
  Instant send_by = Instant::Future();
  // A longer reply fails with kResourceExhausted. Does not apply to streamed bytes.
  size_t max_reply_bytes = size_t{64} << 20;
};

struct HttpResponse {
  int code = 0;
  std::string content_type;
  std::optional<absl::Duration> retry_after;
  std::string body;
  // How long it took to get a connection for the request; zero if one was at hand.
  absl::Duration connecting;
};

// With no complete reply, the status is kDeadlineExceeded, kResourceExhausted or kUnavailable.
using HttpCallback = std::function<void(absl::StatusOr<HttpResponse>)>;

// Whether such an error came before a server could have the whole request, as when there was no
// connection. After any other, the request may have taken effect, or may do so yet.
bool WasNeverSent(const absl::Status& error);
absl::Status MarkNeverSent(absl::Status error);

// A pool of connections to one endpoint. A request that finds none idle opens one, in a fleet when
// its turn comes, and waits for no other server. A request other than GET is sent at most once, and
// no redirect is followed. A Handle may outlive the client that made it, and its request goes on.
//
// test/unit/http_conformance states each guarantee.
class HttpClient {
 public:
  virtual ~HttpClient() = default;

  [[nodiscard]] virtual Handle Send(HttpRequest request, HttpCallback done) = 0;

  // Like Send, but the body of a 200 reply goes to `on_data` as it arrives, in pieces of any size,
  // and not to `done`. Only a bounded amount is read ahead of the loop. A wait for a turn to
  // connect puts off its deadline by as much.
  [[nodiscard]] virtual Handle Stream(HttpRequest request,
                                      std::function<void(absl::string_view)> on_data,
                                      HttpCallback done) = 0;
};

}  // namespace sharder
