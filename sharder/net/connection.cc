#include "sharder/net/connection.h"

#include <cpprest/http_client.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <utility>
#include <vector>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/context.hpp>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "sharder/net/gate.h"
#include "sharder/net/reactor.h"
#include "sharder/net/undocumented.h"

namespace sharder {
namespace {

using Tcp = boost::asio::ip::tcp;

// For the handshake and a reply's headers, and as slack around a chunk.
constexpr size_t kMaxHeadBytes = size_t{1} << 20;

std::optional<absl::Duration> ParseRetryAfter(const std::string& value) {
  if (int64_t seconds = 0; absl::SimpleAtoi(value, &seconds)) {
    return absl::Seconds(std::max<int64_t>(seconds, 0));
  }
  if (absl::Time time; absl::ParseTime("%a, %d %b %Y %H:%M:%S GMT", value, &time, nullptr)) {
    return std::max(time - absl::Now(), absl::ZeroDuration());
  }
  return std::nullopt;
}

HttpResponse HeadOf(const web::http::http_response& response) {
  HttpResponse head{.code = response.status_code()};
  for (const auto& [name, value] : response.headers()) {
    if (absl::EqualsIgnoreCase(name, "Content-Type")) head.content_type = value;
    if (absl::EqualsIgnoreCase(name, "Retry-After")) head.retry_after = ParseRetryAfter(value);
  }
  return head;
}

web::web_proxy ProxyAt(const std::string& address, const ServerUrl& url) {
  web::web_proxy proxy(undocumented::UrlOfAddress(false, address, url.port()));
  const std::pair<std::string, std::string> user =
      absl::StrSplit(url.userinfo, absl::MaxSplits(':', 1));
  if (!user.first.empty()) {
    proxy.set_credentials({web::uri::decode(user.first), web::uri::decode(user.second)});
  }
  return proxy;
}

web::http::http_request ToMessage(const ServerUrl& server, const HttpRequest& request) {
  web::http::http_request message(request.method);
  try {
    message.set_request_uri(server.prefix + request.target);
  } catch (const web::uri_exception&) {
    throw std::invalid_argument("the request's path is not valid in a URL");
  }
  const std::string host = server.HostAndPort();
  message.headers().add("Host",
                        std::string(absl::StripSuffix(host, server.tls() ? ":443" : ":80")));
  for (const auto& [name, value] : request.headers) {
    if (name.find_first_of(":\r\n") != std::string::npos ||
        value.find_first_of("\r\n") != std::string::npos) {
      throw std::invalid_argument("a header has a line break; check the token");
    }
    undocumented::AddHeaderLine(message.headers(), name, value);
  }
  if (!request.body.empty()) {
    // The overload for strings casts between unrelated stream types.
    message.set_body(std::vector<unsigned char>(request.body.begin(), request.body.end()));
  }
  return message;
}

}  // namespace

// Outlives its Connection until the library has let go of an aborted request.
class Connection::Wire : public std::enable_shared_from_this<Wire> {
 public:
  Wire(std::shared_ptr<const Route> route, std::string address, bool impatient)
      : route_(std::move(route)), address_(std::move(address)), impatient_(impatient) {
    ++open;
  }
  ~Wire() { --open; }

  void Send(const HttpRequest& request, size_t max_chunk_bytes, ReplyListener& listener) {
    listener_ = &listener;
    max_chunk_bytes_ = max_chunk_bytes;
    gate_.SendUntil(std::min(request.send_by, request.deadline));
    gate_.AllowReading(kMaxHeadBytes);
    attempted_ = reusable_ = false;
    sent_at_.reset();

    pplx::task<web::http::http_response> head;
    try {
      if (!client_) CreateClient();
      head = client_->request(FollowedMessage(request), cancel_.get_token());
    } catch (...) {
      head = pplx::task_from_exception<web::http::http_response>(std::current_exception());
    }
    // Both continuations take their task, so that no exception goes unobserved, which is fatal.
    head.then([self = shared_from_this()](const pplx::task<web::http::http_response>& task) {
      web::http::http_response response;
      if (!self->Succeeds([&] { response = task.get(); })) return;
      response.content_ready().then([self](const pplx::task<web::http::http_response>& body) {
        if (self->Succeeds([&] { self->reusable_ = body.get().status_code() >= 200; })) {
          self->gate_.SendUntil(Instant::Future());
          self->End(absl::OkStatus());
        }
      });
      self->AllowChunk();
      if (self->listener_ != nullptr) self->listener_->OnHead(HeadOf(response));
    });
  }

  void Abort() {
    if (std::exchange(listener_, nullptr) == nullptr) return;
    // Cancelling is not enough: the library ignores it while it opens a tunnel.
    gate_.SendUntil(Instant::Past());
    gate_.socket().Abort();
    cancel_.cancel();
  }

  std::optional<Instant> sent_at() const { return sent_at_; }
  bool Reusable() const { return reusable_ && gate_.socket().IsQuiet(); }

  static inline int open = 0;

 private:
  void CreateClient() {
    web::http::client::http_client_config config;
    config.set_max_redirects(0);                 // They would be followed with the bearer token.
    config.set_timeout(std::chrono::hours(24));  // It is for idleness, and cannot be turned off.
    config.set_tlsext_sni_enabled(false);        // It would send the Host header, port and all.
    // These callbacks run only during a request, whose continuations keep us alive.
    undocumented::BeforeEachAttempt(config, has_tls_,
                                    [this](Tcp::socket& socket) { OnAttempt(socket); });
    config.set_ssl_context_callback([this](boost::asio::ssl::context& context) {
      if (std::exchange(has_tls_, true)) throw std::runtime_error(undocumented::kClosedByServer);
      const absl::Status status = tls_.Configure(context.native_handle());
      if (!status.ok()) throw std::runtime_error(std::string(status.message()));
    });

    const ServerUrl& server = route_->server;
    if (route_->proxy) {
      config.set_proxy(ProxyAt(address_, *route_->proxy));
      client_.emplace(absl::StrCat(server.scheme, "://", server.HostAndPort()), config);
    } else {
      client_.emplace(undocumented::UrlOfAddress(server.tls(), address_, server.port()), config);
    }
  }

  // Has the library tell us how the request and its reply get on.
  web::http::http_request FollowedMessage(const HttpRequest& request) {
    web::http::http_request message = ToMessage(route_->server, request);
    const auto on_upload = [this, size = request.body.size(),
                            deadline = request.deadline](size_t written) {
      if (!sent_at_) sent_at_ = MonotonicNow();
      CheckDeadline();
      // The kernel has it all, and knows when to give up. The socket must now last for the reply.
      if (written == size) gate_.SendUntil(deadline);
    };
    undocumented::OnUpload(message, on_upload);
    message.set_response_stream(
        undocumented::BodySink([this](const char* data, size_t size) { OnBody(data, size); }));
    return message;
  }

  void OnAttempt(Tcp::socket& socket) {
    if (std::exchange(attempted_, true)) throw std::runtime_error(undocumented::kClosedByServer);
    CheckDeadline();
    if (std::exchange(has_socket_, true)) return;
    socket.open(absl::StrContains(address_, ':') ? Tcp::v6() : Tcp::v4());
    gate_.GuardSocket(SocketRef(socket.native_handle(), impatient_));
  }

  void CheckDeadline() const {
    if (!gate_.MaySend()) throw std::runtime_error("too late to send");
  }

  void OnBody(const char* data, size_t size) {
    if (size > max_chunk_bytes_) {
      gate_.AllowReading(0);
      throw std::length_error("chunk too long");
    }
    AllowChunk();
    if (listener_ != nullptr) listener_->OnBody({data, size});
  }

  // The sum overflows for a request that sets no limit.
  void AllowChunk() {
    gate_.AllowReading(std::max(max_chunk_bytes_, max_chunk_bytes_ + kMaxHeadBytes));
  }

  // Ends the request if `step` throws.
  template <typename Step>
  bool Succeeds(const Step& step) {
    std::string reason;
    try {
      step();
      return true;
    } catch (const web::http::http_exception& error) {
      reason = undocumented::Explain(error);
    } catch (const std::exception& error) {
      reason = error.what();
    }
    if (gate_.flooded()) {
      End(absl::ResourceExhaustedError("the reply's headers, or one of its chunks, are too long"));
    } else {
      End(absl::UnavailableError(tls_.rejection.empty() ? reason : tls_.rejection));
    }
    return false;
  }

  void End(absl::Status status) {
    if (auto* listener = std::exchange(listener_, nullptr)) listener->OnEnd(std::move(status));
  }

  std::shared_ptr<const Route> route_;
  std::string address_;
  bool impatient_;
  Gate gate_;
  TlsSession tls_{route_->tls, &gate_};
  std::optional<web::http::client::http_client> client_;
  pplx::cancellation_token_source cancel_;
  bool has_socket_ = false;
  bool has_tls_ = false;

  // Of the latest request. The listener is null once that has ended or was aborted.
  ReplyListener* listener_ = nullptr;
  size_t max_chunk_bytes_ = 0;
  bool attempted_ = false;
  std::optional<Instant> sent_at_;
  bool reusable_ = false;
};

Connection::Connection(std::shared_ptr<const Route> route, std::string address, bool impatient)
    : wire_(std::make_shared<Wire>(std::move(route), std::move(address), impatient)) {}

Connection::~Connection() { wire_->Abort(); }

void Connection::Send(const HttpRequest& request, size_t max_chunk_bytes, ReplyListener& listener) {
  wire_->Send(request, max_chunk_bytes, listener);
}

std::optional<Instant> Connection::sent_at() const { return wire_->sent_at(); }

bool Connection::Reusable() const { return wire_->Reusable(); }

int Connection::OpenCount() { return Wire::open; }

}  // namespace sharder
