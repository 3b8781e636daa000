#include "sharder/relay/upstream.h"

#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

// Below the idle limits of common load balancers.
constexpr absl::Duration kMaxIdleTime = absl::Seconds(25);

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(std::string(status.message()));
}

}  // namespace

std::shared_ptr<ApiServerAccess::Way> ApiServerAccess::WayTo(const Endpoint& endpoint) {
  if (way_ && way_->endpoint == endpoint) return way_;
  const absl::StatusOr<std::shared_ptr<const Route>> route = Route::Parse(endpoint);
  Require(route.status());
  auto way = std::make_shared<Way>(endpoint, *route);
  if (!way->context) throw std::bad_alloc();
  Require(way->tls.Configure(way->context.get()));
  return way_ = way;
}

Task<> Upstream::Prepare() {
  Credentials& credentials = access_.client.credentials();
  identity_ = credentials.Current();
  if (!identity_) {
    absl::Status refreshed;
    Handle refresh = credentials.Refresh(
        [this, &credentials, done = latch_.Into(refreshed)](const absl::Status& status) {
          if (status.ok()) identity_ = credentials.Current();
          done(status);
        });
    co_await latch_.Await(std::move(refresh));
    Require(refreshed);
  }
  const std::shared_ptr<ApiServerAccess::Way> way = access_.WayTo(identity_->endpoint);
  reused_ = way == way_ && reply_done() && reply().keep_alive && socket_.IsQuiet() &&
            MonotonicNow() < idle_since_ + kMaxIdleTime;
  if (reused_) co_return;
  socket_.Close();
  way_ = way;
  co_await Connect();
  if (way->route->proxy) co_await OpenTunnel();
  if (!way->route->server.tls()) co_return;
  try {
    co_await socket_.Handshake(way->context.get(), Socket::Side::kClient);
  } catch (const std::runtime_error& error) {
    const std::string rejection = std::exchange(way->tls.rejection, "");
    throw std::runtime_error(rejection.empty() ? absl::StrCat("TLS failed: ", error.what())
                                               : rejection);
  }
}

Task<> Upstream::Connect() {
  const ServerUrl& hop = way_->route->first_hop();
  absl::StatusOr<Resolver::Addresses> addresses = Resolver::Addresses(1, hop.address.host);
  if (!IsIpAddress(hop.address.host)) {
    Handle lookup = access_.resolver.Resolve(hop.address.host, latch_.Into(addresses));
    co_await latch_.Await(std::move(lookup));
    Require(addresses.status());
  }
  for (const std::string& address : *addresses) {
    const bool last = &address == &addresses->back();
    const Socket::Tcp::endpoint peer(boost::asio::ip::make_address(address), hop.port());
    try {
      co_await socket_.Connect(peer, !last);
      co_return;
    } catch (const std::runtime_error&) {
      if (last) throw;
    }
  }
}

Task<> Upstream::OpenTunnel() {
  const std::string server = way_->route->server.HostAndPort();
  std::string head = absl::StrCat("CONNECT ", server, " HTTP/1.1\r\nHost: ", server, "\r\n");
  if (const std::string& user = way_->route->first_hop().userinfo; !user.empty()) {
    absl::StrAppend(&head, "Proxy-Authorization: Basic ",
                    absl::Base64Escape(UrlUnescape(user).value_or(user)), "\r\n");
  }
  head += "\r\n";
  co_await socket_.Write(head);
  co_await ReadHead(MessageReader::Kind::kReplyToHead);
  if (reply().code != 200) {
    throw std::runtime_error(
        absl::StrCat("the proxy refused to connect, with status ", reply().code));
  }
}

std::vector<std::pair<std::string, std::string>> Upstream::CredentialHeaders() const {
  std::vector<std::pair<std::string, std::string>> headers =
      access_.client.credentials().config().headers;
  if (!identity_->bearer_token.empty()) {
    headers.emplace(headers.begin(), "Authorization", "Bearer " + identity_->bearer_token);
  }
  return headers;
}

Task<> Upstream::Send(const HttpMessage& request, absl::string_view body) {
  const ServerUrl& server = way_->route->server;
  std::string bytes = absl::StrCat(request.method, " ", server.prefix, request.target,
                                   " HTTP/1.1\r\nHost: ", server.address.ToString(), "\r\n");
  for (const auto& [name, value] : CredentialHeaders()) {
    absl::StrAppend(&bytes, name, ": ", value, "\r\n");
  }
  if (!body.empty() || request.content_length)
    absl::StrAppend(&bytes, "Content-Length: ", body.size(), "\r\n");
  absl::StrAppend(&bytes, request.EndToEndHeaders(), "\r\n", body);
  reader_ = MessageReader(MessageReader::Kind::kReply);
  co_await socket_.Write(bytes);
  std::string().swap(bytes);
  const auto kind =
      request.method == "HEAD" ? MessageReader::Kind::kReplyToHead : MessageReader::Kind::kReply;
  do {
    co_await ReadHead(kind);
  } while (reply().code / 100 == 1 && !reply().upgrade);
}

Task<> Upstream::ReadHead(MessageReader::Kind kind) {
  reader_ = MessageReader(kind);
  Require(reader_.Take(socket_.input));
  while (!reader_.has_head()) co_await ReadOn();
}

Task<> Upstream::ReadOn() {
  const bool open = co_await socket_.Read();
  Require(open ? reader_.Take(socket_.input) : reader_.TakeEnd());
  idle_since_ = MonotonicNow();
}

void Upstream::Abort() {
  socket_.Abort();
  latch_.Abort();
}

}  // namespace sharder
