#include "sharder/runtime/connection.h"

#include <cpprest/http_client.h>
#include <openssl/err.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <set>
#include <stdexcept>
#include <system_error>
#include <utility>
#include <vector>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "sharder/runtime/body_sink.h"
#include "sharder/runtime/reactor.h"
#include "sharder/runtime/socket_ref.h"

namespace sharder {
namespace {

using TcpSocket = boost::asio::ip::tcp::socket;

// For the handshake and a reply's headers, and as slack around a chunk.
constexpr size_t kMaxHeadBytes = size_t{1} << 20;
constexpr const char* kClosedByServer = "the server closed the connection";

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

// The library reports the step that failed, and a number that is an errno, one of Asio's or one of
// OpenSSL's, without saying which.
std::string Explain(const web::http::http_exception& error) {
  absl::string_view step = error.what();
  const int code = error.error_code().value();
  if (absl::ConsumePrefix(&step, "Expected a 200 response from proxy, received: ")) {
    return absl::StrCat("the proxy refused to connect, with status ", step);
  }
  if (absl::StartsWith(step, "Failed to connect")) {
    return code == EHOSTUNREACH ? "connection refused, or no route to the host"
                                : std::generic_category().message(code);
  }
  if (absl::StartsWith(step, "Invalid")) return "the reply is not valid HTTP";
  if (const auto packed = static_cast<unsigned int>(code); ERR_GET_LIB(packed) == ERR_LIB_SSL) {
    if (ERR_GET_REASON(packed) == SSL_R_WRONG_VERSION_NUMBER) {
      return "the server does not speak TLS; check the URL's scheme and port";
    }
    return absl::StrCat("TLS failed: ", ERR_reason_error_string(packed));
  }
  const absl::string_view when =
      absl::StrContains(step, "handshake") ? " in the TLS handshake" : "";
  return code == ETIMEDOUT ? absl::StrCat("the connection timed out", when)
                           : absl::StrCat(kClosedByServer, when);
}

web::uri Origin(bool tls, const std::string& host_and_port) {
  return {absl::StrCat(tls ? "https://" : "http://", host_and_port)};
}

}  // namespace

// Outlives its Connection until the library has let go of an aborted request.
class Connection::Wire : public std::enable_shared_from_this<Wire> {
 public:
  Wire(std::shared_ptr<const Route> route, std::string address, bool impatient)
      : route_(std::move(route)), address_(std::move(address)), impatient_(impatient) {
    session_->credentials = route_->credentials;
    session_->server_name = route_->tls_server_name;
    ++open;
    if (!route_->server.tls || route_->proxy) in_the_clear.insert(this);
  }
  ~Wire() {
    --open;
    in_the_clear.erase(this);
  }

  void Send(const HttpRequest& request, size_t max_chunk_bytes, ReplyListener& listener) {
    listener_ = &listener;
    max_chunk_bytes_ = max_chunk_bytes;
    session_->gate.send_until = request.deadline;
    session_->gate.read_allowance = kMaxHeadBytes;
    session_->gate.hold_next = !request.body.empty();
    started_ = reusable_ = false;
    sent_at_.reset();
    progressed_ = true;

    pplx::task<web::http::http_response> head;
    try {
      if (!client_) CreateClient();
      head = client_->request(ToMessage(request), cancel_.get_token());
    } catch (...) {
      head = pplx::task_from_exception<web::http::http_response>(std::current_exception());
    }
    // Both continuations take their task, so that no exception goes unobserved, which is fatal.
    head.then([self = shared_from_this()](const pplx::task<web::http::http_response>& task) {
      web::http::http_response response;
      if (!self->Succeeds([&] { response = task.get(); })) return;
      response.content_ready().then([self](const pplx::task<web::http::http_response>& body) {
        if (self->Succeeds([&] { self->reusable_ = body.get().status_code() >= 200; })) {
          self->End(absl::OkStatus());
        }
      });
      self->Allow();
      if (self->listener_ != nullptr) self->listener_->OnHead(HeadOf(response));
    });
  }

  void Abort() {
    if (std::exchange(listener_, nullptr) == nullptr) return;
    session_->gate.send_until = Instant::Past();
    socket_.Abort();
    cancel_.cancel();
    if (route_->proxy && !sent_at_) AbortAgainSoon();
  }

  // Does for bytes that TLS never sees what RecordGate::read_allowance does for the rest.
  void CheckForFlood() {
    if (listener_ == nullptr || (route_->server.tls && sent_at_)) return;
    const uint64_t read = socket_.BytesRead();
    if (std::exchange(progressed_, false)) read_at_progress_ = read;
    if (read > read_at_progress_ && read - read_at_progress_ > session_->gate.read_allowance) {
      session_->gate.read_allowance = 0;
      socket_.Abort();
    }
  }

  std::optional<Instant> sent_at() const { return sent_at_; }
  bool Reusable() const { return reusable_ && socket_.IsQuiet(); }

  static inline int open = 0;
  static inline std::set<Wire*> in_the_clear;

 private:
  void CreateClient() {
    web::http::client::http_client_config config;
    config.set_max_redirects(0);                 // They would be followed with the bearer token.
    config.set_timeout(std::chrono::hours(24));  // It is for idleness, and cannot be turned off.
    config.set_tlsext_sni_enabled(false);        // It would send the Host header, port and all.
    // These callbacks run only during a request, whose continuations keep us alive.
    config.set_nativehandle_options([this](void* handle) { OnStart(handle); });
    config.set_ssl_context_callback([this](boost::asio::ssl::context& context) {
      if (std::exchange(has_tls_, true)) throw std::runtime_error(kClosedByServer);
      context = boost::asio::ssl::context(TlsContextFor(session_));
    });

    // An IPv6 address goes without brackets, which the library would pass on to getaddrinfo.
    const std::string first_hop = absl::StrCat(address_, ":", route_->first_hop().port);
    if (route_->proxy) {
      web::web_proxy proxy(Origin(false, first_hop));
      if (!route_->proxy->user.empty()) {
        proxy.set_credentials({route_->proxy->user, route_->proxy->password});
      }
      config.set_proxy(std::move(proxy));
    }
    client_.emplace(
        Origin(route_->server.tls, route_->proxy ? route_->server.HostAndPort() : first_hop),
        config);
  }

  web::http::http_request ToMessage(const HttpRequest& request) {
    web::http::http_request message(request.method);
    try {
      message.set_request_uri(route_->server.path + request.target);
    } catch (const web::uri_exception&) {
      throw std::invalid_argument("the request's path is not valid in a URL");
    }
    const std::string host = route_->server.HostAndPort();
    message.headers().add(
        "Host", std::string(absl::StripSuffix(host, route_->server.tls ? ":443" : ":80")));
    for (const auto& [name, value] : request.headers) {
      if (name.find_first_of(":\r\n") != std::string::npos ||
          value.find_first_of("\r\n") != std::string::npos) {
        throw std::invalid_argument("a header has a line break; check the token");
      }
      // The library would join a repeated header with commas, and the API server would take
      // Impersonate-Group "a, b" for one group.
      std::string& values = message.headers()[name];
      absl::StrAppend(&values, values.empty() ? "" : absl::StrCat("\r\n", name, ":"), value);
    }
    if (!request.body.empty()) {
      // The overload for strings casts between unrelated stream types.
      message.set_body(std::vector<unsigned char>(request.body.begin(), request.body.end()));
    }

    // Called once the headers are written, and before each further piece of the body.
    message.set_progress_handler([this](auto direction, utility::size64_t /*bytes*/) {
      if (direction != web::http::message_direction::upload) return;
      if (!sent_at_) sent_at_ = MonotonicNow();
      CheckDeadline();
    });
    message.set_response_stream(concurrency::streams::streambuf<uint8_t>(
        std::make_shared<BodySink>([this](const char* data, size_t size) { OnBody(data, size); })));
    return message;
  }

  // Called before each attempt. Any but the first for a request is the library's silent resend.
  void OnStart(void* handle) {
    if (std::exchange(started_, true)) throw std::runtime_error(kClosedByServer);
    CheckDeadline();
    if (std::exchange(has_socket_, true)) return;

    TcpSocket& socket =
        has_tls_ ? static_cast<boost::asio::ssl::stream<TcpSocket&>*>(handle)->next_layer()
                 : *static_cast<TcpSocket*>(handle);
    socket.open(absl::StrContains(address_, ':') ? boost::asio::ip::tcp::v6()
                                                 : boost::asio::ip::tcp::v4());
    socket_ = SocketRef(socket.native_handle(), impatient_);
  }

  void CheckDeadline() const {
    if (MonotonicNow() >= session_->gate.send_until) throw std::runtime_error("too late to send");
  }

  void OnBody(const char* data, size_t size) {
    // The library does not check a chunk's size, not even for being negative.
    if (size > max_chunk_bytes_) {
      session_->gate.read_allowance = 0;
      throw std::length_error("chunk too long");
    }
    Allow();
    if (listener_ != nullptr) listener_->OnBody({data, size});
  }

  void Allow() {
    progressed_ = true;
    session_->gate.read_allowance = std::max(max_chunk_bytes_, max_chunk_bytes_ + kMaxHeadBytes);
  }

  // Ends the request if `step` throws.
  template <typename Step>
  bool Succeeds(const Step& step) {
    std::string reason;
    try {
      step();
      return true;
    } catch (const web::http::http_exception& error) {
      reason = Explain(error);
    } catch (const std::exception& error) {
      reason = error.what();
    }
    if (session_->gate.read_allowance == 0) {
      End(absl::ResourceExhaustedError("the reply's headers, or one of its chunks, are too long"));
    } else {
      End(absl::UnavailableError(session_->error.empty() ? reason : session_->error));
    }
    return false;
  }

  void End(absl::Status status) {
    if (auto* listener = std::exchange(listener_, nullptr)) listener->OnEnd(std::move(status));
  }

  // The library ignores a cancel while it sets up a tunnel, and a socket that has yet to connect
  // ignores an abort.
  void AbortAgainSoon() {
    auto timer = std::make_shared<boost::asio::steady_timer>(Reactor());
    timer->expires_after(std::chrono::milliseconds(10));
    timer->async_wait([timer, weak = weak_from_this()](const boost::system::error_code&) {
      if (const auto self = weak.lock()) {
        self->socket_.Abort();
        self->AbortAgainSoon();
      }
    });
  }

  std::shared_ptr<const Route> route_;
  std::string address_;
  bool impatient_;
  std::shared_ptr<TlsSession> session_ = std::make_shared<TlsSession>();
  std::optional<web::http::client::http_client> client_;
  pplx::cancellation_token_source cancel_;
  SocketRef socket_;
  bool has_socket_ = false;
  bool has_tls_ = false;

  // Of the latest request. The listener is null once that has ended or was aborted.
  ReplyListener* listener_ = nullptr;
  size_t max_chunk_bytes_ = 0;
  bool started_ = false;
  std::optional<Instant> sent_at_;
  bool reusable_ = false;
  bool progressed_ = false;  // Since the last check for a flood.
  uint64_t read_at_progress_ = 0;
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

void Connection::AfterHandler() {
  FreeWaitingBuffers();

  // A handler reads 64 KiB at most. Waiting longer with more connections keeps the cost constant.
  constexpr size_t kHandlersPerCheck = 64;
  static size_t handlers = 0;
  if (++handlers < kHandlersPerCheck + Wire::in_the_clear.size()) return;
  handlers = 0;
  for (Wire* wire : Wire::in_the_clear) wire->CheckForFlood();
}

}  // namespace sharder
