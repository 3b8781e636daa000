#include "sharder/serve/http_server.h"

#include <array>
#include <list>
#include <optional>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/status.hpp>

#include "absl/strings/str_cat.h"
#include "sharder/base/alarm.h"
#include "sharder/pki/self_signed.h"

namespace sharder {
namespace {

namespace asio = boost::asio;
namespace beast_http = boost::beast::http;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;

// Room for a large bearer token.
constexpr size_t kMaxRequestBytes = size_t{32} << 10;

absl::string_view ToView(boost::beast::string_view text) { return {text.data(), text.size()}; }

// One client's connection. The server owns it, and pending I/O keeps it alive after Close.
class ServerSession : public std::enable_shared_from_this<ServerSession> {
 public:
  ServerSession(Env& env, Tcp::socket socket, const ServerOptions& options,
                const RequestHandler& handler)
      : options_(options),
        handler_(handler),
        socket_(std::move(socket)),
        timeout_(env, [this] { Close(); }) {}

  void Start(asio::ssl::context* tls) {
    timeout_.RingAfter(options_.timeout);
    if (tls == nullptr) {
      ReadRequest();
      return;
    }
    tls_.emplace(socket_, *tls);
    tls_->async_handshake(
        asio::ssl::stream_base::server,
        [then = Then(&ServerSession::ReadRequest)](ErrorCode error) { then(error, 0); });
  }

  void Close() {
    const auto self = shared_from_this();  // The server is about to let go of us.
    ErrorCode ignored;
    socket_.close(ignored);
    timeout_.Cancel();
    pending_.reset();
    if (on_close) std::exchange(on_close, nullptr)();
  }

  std::function<void()> on_close;

 private:
  // One type for all handlers, because each instantiation of Asio's TLS takes seconds to compile.
  std::function<void(ErrorCode, size_t)> Then(void (ServerSession::*next)()) {
    return [self = shared_from_this(), next](ErrorCode error, size_t bytes) {
      self->transferred_ = bytes;
      if (error || !self->socket_.is_open()) {
        self->Close();
      } else {
        ((*self).*next)();
      }
    };
  }

  void ReadRequest() {
    parser_.emplace();
    parser_->header_limit(kMaxRequestBytes);
    transferred_ = 0;
    Parse();
  }

  void Parse() {
    input_.append(buffer_.data(), transferred_);
    ErrorCode error = beast_http::error::need_more;
    if (!input_.empty()) input_.erase(0, parser_->put(asio::buffer(input_), error));
    if (error == beast_http::error::need_more && input_.size() < kMaxRequestBytes) {
      WithStream([this](auto& stream) {
        stream.async_read_some(asio::buffer(buffer_), Then(&ServerSession::Parse));
      });
      return;
    }

    timeout_.RingAfter(options_.timeout);
    const auto& request = parser_->get();
    // A body is left unread, so nothing can follow it.
    keep_alive_ = !error && parser_->is_done() && request.keep_alive();
    if (error) {
      Reply({400, "Bad Request\n"});
    } else if (request.method() != beast_http::verb::get &&
               request.method() != beast_http::verb::head) {
      Reply({405, "Method Not Allowed\n"});
    } else {
      const absl::string_view target = ToView(request.target());
      pending_ = handler_({.path = std::string(target.substr(0, target.find('?'))),
                           .authorization = std::string(request[beast_http::field::authorization])},
                          [this](const ServerReply& reply) { Reply(reply); });
    }
  }

  void Reply(const ServerReply& reply) {
    const bool head = parser_->get().method() == beast_http::verb::head;
    output_ = absl::StrCat(
        "HTTP/1.1 ", reply.code, " ",
        ToView(beast_http::obsolete_reason(beast_http::int_to_status(reply.code))),
        "\r\nContent-Type: ", reply.content_type, "\r\nContent-Length: ", reply.body.size(),
        keep_alive_ ? "" : "\r\nConnection: close", "\r\n\r\n",
        head ? absl::string_view() : reply.body);
    parser_.reset();  // It holds the token.
    WithStream([this](auto& stream) {
      asio::async_write(stream, asio::buffer(output_), Then(&ServerSession::OnReplied));
    });
    pending_.reset();
  }

  void OnReplied() {
    std::string().swap(output_);
    if (!keep_alive_) {
      Close();
      return;
    }
    timeout_.RingAfter(options_.idle_timeout);
    ReadRequest();
  }

  template <typename Use>
  void WithStream(const Use& use) {
    if (tls_) {
      use(*tls_);
    } else {
      use(socket_);
    }
  }

  const ServerOptions& options_;
  const RequestHandler& handler_;
  Tcp::socket socket_;
  std::optional<asio::ssl::stream<Tcp::socket&>> tls_;
  Alarm timeout_;

  std::array<char, 4096> buffer_{};
  size_t transferred_ = 0;
  std::string input_;
  std::optional<beast_http::request_parser<beast_http::empty_body>> parser_;
  bool keep_alive_ = false;
  Handle pending_;
  std::string output_;
};

class BeastServer final : public HttpServer {
 public:
  BeastServer(Env& env, asio::io_context& reactor, ServerOptions options, RequestHandler handler)
      : env_(env),
        options_(std::move(options)),
        handler_(std::move(handler)),
        acceptor_(std::make_shared<Tcp::acceptor>(reactor)),
        retry_(env, [this] { Accept(); }) {}

  ~BeastServer() override {
    while (!sessions_.empty()) sessions_.front()->Close();
  }

  absl::Status Start() {
    if (options_.tls) {
      tls_.emplace(asio::ssl::context::tls_server);
      if (absl::Status status = UseSelfSignedCertificate(tls_->native_handle()); !status.ok()) {
        return status;
      }
    }
    if (const ErrorCode error = Bind()) {
      return absl::UnavailableError(
          absl::StrCat("cannot listen on ", options_.address.ToString(), ": ", error.message()));
    }
    options_.address.port = acceptor_->local_endpoint().port();
    Accept();
    return absl::OkStatus();
  }

  const HostPort& address() const override { return options_.address; }

 private:
  ErrorCode Bind() {
    ErrorCode error;
    Tcp::endpoint endpoint(Tcp::v6(), options_.address.port.value_or(0));
    if (const std::string& host = options_.address.host; !host.empty()) {
      const auto found =
          Tcp::resolver(acceptor_->get_executor()).resolve(host, "", Tcp::resolver::passive, error);
      if (error) return error;
      // As in Go, a name such as localhost means its IPv4 address if it has one.
      endpoint.address(found.begin()->endpoint().address());
      for (const auto& entry : found) {
        if (entry.endpoint().address().is_v4()) endpoint.address(entry.endpoint().address());
      }
    }
    if (acceptor_->open(endpoint.protocol(), error) && options_.address.host.empty()) {
      endpoint.address(asio::ip::address_v4::any());  // This kernel has no IPv6.
      acceptor_->open(endpoint.protocol(), error);
    }
    if (error) return error;
    acceptor_->set_option(Tcp::acceptor::reuse_address(true), error);
    if (endpoint.address().is_v6()) acceptor_->set_option(asio::ip::v6_only(false), error);
    if (!acceptor_->bind(endpoint, error))
      acceptor_->listen(Tcp::socket::max_listen_connections, error);
    return error;
  }

  void Accept() {
    acceptor_->async_accept(
        [this, listening = std::weak_ptr(acceptor_)](ErrorCode error, Tcp::socket socket) {
          if (listening.expired()) return;
          if (error) {
            env_.log().Warning("Cannot accept a connection",
                               {{"address", address().ToString()}, {"error", error.message()}});
            retry_.RingAfter(absl::Milliseconds(100));
            return;
          }
          socket.set_option(Tcp::no_delay(true), error);
          Serve(std::move(socket));
          Accept();
        });
  }

  void Serve(Tcp::socket socket) {
    if (sessions_.size() >= options_.max_connections) sessions_.front()->Close();
    const auto session =
        std::make_shared<ServerSession>(env_, std::move(socket), options_, handler_);
    session->on_close = [this, place = sessions_.insert(sessions_.end(), session)] {
      sessions_.erase(place);
    };
    session->Start(tls_ ? &*tls_ : nullptr);
  }

  Env& env_;
  ServerOptions options_;
  RequestHandler handler_;
  std::optional<asio::ssl::context> tls_;
  std::shared_ptr<Tcp::acceptor> acceptor_;
  std::list<std::shared_ptr<ServerSession>> sessions_;
  Alarm retry_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Listen(Env& env, asio::io_context& reactor,
                                                               const ServerOptions& options,
                                                               RequestHandler handler) {
  auto server = std::make_unique<BeastServer>(env, reactor, options, std::move(handler));
  if (absl::Status status = server->Start(); !status.ok()) return status;
  return server;
}

}  // namespace sharder
