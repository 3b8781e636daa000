// The connection to the API server that carries one controller connection's requests.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "sharder/kube/api_client.h"
#include "sharder/net/resolver.h"
#include "sharder/net/route.h"
#include "sharder/relay/http/message.h"
#include "sharder/relay/latch.h"
#include "sharder/relay/socket.h"

namespace sharder {

// What all such connections share.
class ApiServerAccess {
 public:
  struct Way {
    Way(Endpoint endpoint, std::shared_ptr<const Route> route)
        : endpoint(std::move(endpoint)), route(std::move(route)) {}

    Endpoint endpoint;
    std::shared_ptr<const Route> route;
    TlsSession tls{route->tls};
    OpenSslPtr<SSL_CTX> context{SSL_CTX_new(TLS_client_method())};
  };

  explicit ApiServerAccess(ApiClient& client) : client(client), resolver(client.env(), "") {}

  // The same one for as long as the endpoint and its certificates stay. Throws if they are
  // unusable.
  std::shared_ptr<Way> WayTo(const Endpoint& endpoint);

  ApiClient& client;
  Resolver resolver;

 private:
  std::shared_ptr<Way> way_;
};

// Each Task throws a std::runtime_error with the cause, for an operator.
class Upstream {
 public:
  explicit Upstream(ApiServerAccess& access)
      : access_(access), socket_(Socket::Tcp::socket(Reactor())) {}

  // Gets credentials and a connection, unless it has them.
  Task<> Prepare();
  // These two are for a request that is sent by other means, after Prepare.
  const ServerUrl& server() const { return way_->route->server; }
  std::vector<std::pair<std::string, std::string>> CredentialHeaders() const;
  // Sends `request` with our credentials and `body`, and reads the head of the final reply.
  Task<> Send(const HttpMessage& request, absl::string_view body);
  HttpMessage& reply() { return reader_.message(); }
  bool reply_done() const { return reader_.done(); }
  // Appends to the reply's body, or finds its end.
  Task<> ReadOn();

  // Whether the last Prepare kept a connection, which the server may have closed just then.
  bool reused() const { return reused_; }
  Socket& socket() { return socket_; }
  void Abort();

 private:
  Task<> Connect();
  Task<> OpenTunnel();
  Task<> ReadHead(MessageReader::Kind kind);

  ApiServerAccess& access_;
  std::shared_ptr<const Identity> identity_;
  std::shared_ptr<ApiServerAccess::Way> way_;
  Socket socket_;
  Latch latch_;
  MessageReader reader_{MessageReader::Kind::kReply};
  Instant idle_since_;
  bool reused_ = false;
};

}  // namespace sharder
