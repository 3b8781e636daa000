// Speaks the kubelet's WebSocket protocol, which the API server passes through. Each message is a
// channel's number and then its bytes, and the first message on each channel only repeats the port.
#include "sharder/portforward/port_forward.h"

#include <array>
#include <utility>

#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"
#include "sharder/portforward/upstream_stream.h"

namespace sharder {
namespace {

namespace websocket = boost::beast::websocket;
using boost::asio::use_awaitable;
using LocalSocket = boost::asio::local::stream_protocol::socket;

constexpr char kChannelProtocol[] = "v4.channel.k8s.io";
constexpr char kDataChannel = 0;
constexpr char kErrorChannel = 1;
constexpr size_t kMaxComplaintBytes = 1000;
// Beast sends a ping after half of this, which also keeps load balancers from closing the way.
constexpr std::chrono::seconds kLongestSilence(50);

// Its coroutines keep it alive until they have ended.
class Tunnel : public std::enable_shared_from_this<Tunnel> {
 public:
  Tunnel(ApiServerAccess& access, PodPort target, std::function<void(absl::StatusOr<int>)> on_open)
      : target_(std::move(target)),
        on_open_(std::move(on_open)),
        upstream_(std::make_shared<Upstream>(access)),
        stream_(upstream_) {}

  void Start() { Spawn(Open()); }

  void Close() {
    on_open_ = nullptr;
    upstream_->Abort();
    boost::system::error_code ignored;
    local_.close(ignored);
  }

  const std::string& complaint() const { return complaint_; }

 private:
  // Whatever goes wrong later, the user of the local socket sees it close.
  void Spawn(Task<> task) {
    co_spawn(Reactor(), std::move(task),
             [self = shared_from_this()](const std::exception_ptr&) { self->Close(); });
  }

  Task<> Open() {
    if (!on_open_) co_return;  // Closed already, and the credentials may be gone.
    absl::StatusOr<int> socket;
    try {
      co_await upstream_->Prepare();
      const absl::Status upgraded = co_await Upgrade();
      socket = upgraded.ok() ? absl::StatusOr<int>(MakeLocalSocket()) : upgraded;
    } catch (const std::runtime_error& error) {
      socket = absl::UnavailableError(error.what());
    }
    if (on_open_) std::exchange(on_open_, nullptr)(socket);
    if (!socket.ok()) co_return;
    Spawn(SendToPod());
    co_await ReceiveFromPod();
  }

  Task<absl::Status> Upgrade() {
    Configure();
    const std::string host = upstream_->server().address.ToString();
    const std::string target =
        absl::StrCat(upstream_->server().prefix, "/api/v1/namespaces/", UrlEscape(target_.ns),
                     "/pods/", UrlEscape(target_.pod), "/portforward?ports=", target_.port);
    websocket::response_type reply;
    boost::system::error_code error;
    co_await stream_.async_handshake(reply, host, target, redirect_error(use_awaitable, error));
    if (!error) co_return absl::OkStatus();
    if (error != websocket::error::upgrade_declined)
      co_return absl::UnavailableError(error.message());
    co_return Refusal(reply);
  }

  void Configure() {
    stream_.binary(true);
    stream_.auto_fragment(false);  // The node would take each fragment for a message.
    stream_.set_option(websocket::stream_base::timeout{websocket::stream_base::none(),
                                                       kLongestSilence, /*keep_alive_pings=*/true});
    stream_.set_option(websocket::stream_base::decorator(
        [headers = upstream_->CredentialHeaders()](websocket::request_type& request) {
          for (const auto& [name, value] : headers) request.insert(name, value);
          request.set(boost::beast::http::field::sec_websocket_protocol, kChannelProtocol);
        }));
  }

  static absl::Status Refusal(const websocket::response_type& reply) {
    return ApiError(
        HttpResponse{.code = static_cast<int>(reply.result_int()),
                     .content_type = std::string(reply[boost::beast::http::field::content_type]),
                     .body = reply.body()});
  }

  int MakeLocalSocket() {
    LocalSocket theirs(Reactor());
    boost::asio::local::connect_pair(local_, theirs);
    theirs.native_non_blocking(true);
    return theirs.release();
  }

  Task<> SendToPod() {
    std::string message(32 << 10, kDataChannel);
    while (true) {
      const size_t size =
          co_await local_.async_read_some(boost::asio::buffer(message) + 1, use_awaitable);
      // A node that has hung up may have said why, so the end is left to the reader.
      boost::system::error_code ignored;
      co_await stream_.async_write(boost::asio::buffer(message, size + 1),
                                   redirect_error(use_awaitable, ignored));
    }
  }

  Task<> ReceiveFromPod() {
    // The API server can hang up before it has passed on the node's own words.
    complaint_ = absl::StrCat("no answer from its port ", target_.port);
    std::array<bool, 2> begun{};
    for (boost::beast::flat_buffer buffer;; buffer.clear()) {
      co_await stream_.async_read(buffer, use_awaitable);
      absl::string_view bytes(static_cast<const char*>(buffer.data().data()), buffer.size());
      if (bytes.empty() || (bytes[0] != kDataChannel && bytes[0] != kErrorChannel)) continue;
      const bool is_error = bytes[0] == kErrorChannel;
      bytes.remove_prefix(1);
      if (!std::exchange(begun.at(is_error ? 1 : 0), true) || bytes.empty()) continue;
      complaint_ = is_error ? Truncated(bytes, kMaxComplaintBytes) : "";
      if (is_error) co_return;
      co_await boost::asio::async_write(local_, boost::asio::buffer(bytes.data(), bytes.size()),
                                        use_awaitable);
    }
  }

  const PodPort target_;
  std::function<void(absl::StatusOr<int>)> on_open_;
  const std::shared_ptr<Upstream> upstream_;
  websocket::stream<UpstreamStream, /*deflateSupported=*/false> stream_;
  LocalSocket local_{Reactor()};
  std::string complaint_;
};

class WebSocketForward final : public PortForward {
 public:
  WebSocketForward(ApiClient& client, const PodPort& target,
                   std::function<void(absl::StatusOr<int>)> on_open)
      : access_(client), tunnel_(std::make_shared<Tunnel>(access_, target, std::move(on_open))) {
    tunnel_->Start();
  }
  ~WebSocketForward() override { tunnel_->Close(); }

  const std::string& complaint() const override { return tunnel_->complaint(); }

 private:
  ApiServerAccess access_;
  const std::shared_ptr<Tunnel> tunnel_;
};

}  // namespace

std::unique_ptr<PortForward> PortForward::Open(ApiClient& client, const PodPort& target,
                                               std::function<void(absl::StatusOr<int>)> on_open) {
  return std::make_unique<WebSocketForward>(client, target, std::move(on_open));
}

}  // namespace sharder
