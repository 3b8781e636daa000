// A small HTTP server on the loop, for probes and scrapes.
//
// Anyone who can reach the pod can reach it, so it bounds connections, headers and waiting.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "sharder/base/env.h"
#include "sharder/base/url.h"

namespace boost::asio {
class io_context;
}  // namespace boost::asio

namespace sharder {

// A GET or a HEAD. The server refuses other methods itself.
struct ServerRequest {
  std::string path;  // Without the query.
  std::string authorization;
};

struct ServerReply {
  int code = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
};

using ReplyCallback = std::function<void(ServerReply)>;
// Either replies at once and returns null, or replies later. The server destroys the Handle when
// it has the reply, or when the connection ends.
using RequestHandler = std::function<Handle(const ServerRequest&, ReplyCallback)>;

struct ServerOptions {
  HostPort address;
  bool tls = false;  // With a self-signed certificate.
  // For the handshake, the first request, and each reply.
  absl::Duration timeout = absl::Seconds(10);
  // Between requests. Longer than a usual scrape interval.
  absl::Duration idle_timeout = absl::Seconds(90);
  // One more closes the oldest, so that silent clients cannot lock a probe out.
  size_t max_connections = 64;
};

class HttpServer {
 public:
  // `reactor` must run on the loop of `env`. An error names the address and the cause.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Listen(Env& env,
                                                            boost::asio::io_context& reactor,
                                                            const ServerOptions& options,
                                                            RequestHandler handler);
  // Closes all connections.
  virtual ~HttpServer() = default;

  // With the port that was chosen, if any free one was asked for.
  virtual const HostPort& address() const = 0;
};

}  // namespace sharder
