#include "sharder/net/transport.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/net/connection.h"
#include "sharder/net/connection_pool.h"

namespace sharder {
namespace {

// For TCP, a tunnel and TLS. A watch's own deadline is many minutes away.
constexpr absl::Duration kConnectTimeout = absl::Seconds(15);
// Several times the largest object that etcd stores.
constexpr size_t kMaxStreamChunkBytes = size_t{16} << 20;

// One request, from the lookup of the host to the end of the reply.
class Exchange final : public Operation, private ReplyListener {
 public:
  using DataCallback = std::function<void(absl::string_view)>;

  Exchange(std::shared_ptr<ConnectionPool> pool, HttpRequest request, DataCallback on_data,
           HttpCallback done)
      : pool_(std::move(pool)),
        request_(std::move(request)),
        on_data_(on_data ? std::make_shared<DataCallback>(std::move(on_data)) : nullptr),
        done_(std::move(done)) {
    Env& env = pool_->env;
    if (!pool_->route.ok()) {
      deadline_ = env.After(absl::ZeroDuration(), [this] { Finish(pool_->route.status()); });
      return;
    }
    SetDeadline(request_.deadline);
    if (request_.send_by < request_.deadline) {
      send_by_ = env.After(request_.send_by - env.Now(), [this] {
        if (!sent()) TimeOut();
      });
    }
    if (too_late_to_send()) return;
    if (auto idle = pool_->Take()) {
      Reuse(std::move(idle));
    } else {
      Open();
    }
  }

 private:
  const Route& route() const { return **pool_->route; }
  bool sent() const { return connection_ != nullptr && connection_->sent(); }
  bool streaming() const { return on_data_ != nullptr && response_.code == 200; }
  bool too_late_to_send() const {
    return pool_->env.Now() >= std::min(request_.send_by, request_.deadline);
  }

  void SetDeadline(Instant deadline) {
    request_.deadline = deadline;
    deadline_ = pool_->env.After(deadline - pool_->env.Now(), [this] { TimeOut(); });
  }

  void Reuse(std::unique_ptr<Connection> connection) {
    connection_ = std::move(connection);
    reused_ = true;
    Send();
  }

  void Open() {
    connection_.reset();
    reused_ = false;
    none_at_hand_ = true;
    if (!pool_->takes_turns) return Resolve();
    awaited_ = "a turn to connect, behind other TLS handshakes";
    step_ = pool_->Await([this, since = pool_->env.Now()](std::unique_ptr<Connection> freed) {
      // A watch lasts for a set time from its arrival, and must not look silent at its end.
      if (on_data_) SetDeadline(request_.deadline + (pool_->env.Now() - since));
      if (!freed) return Resolve();
      Reuse(std::move(freed));
    });
  }

  void Resolve() {
    const std::string& host = route().first_hop().address.host;
    if (IsIpAddress(host)) {
      untried_ = {host};
      Connect();
      return;
    }
    awaited_ = "DNS";
    step_ = pool_->resolver.Resolve(host, [this](const absl::StatusOr<Resolver::Addresses>& found) {
      if (!found.ok()) {
        Finish(found.status());
        return;
      }
      untried_ = *found;
      std::stable_partition(untried_.begin(), untried_.end(), [this](const std::string& address) {
        return address == pool_->good_address;
      });
      Connect();
    });
  }

  void Connect() {
    address_ = std::move(untried_.front());
    untried_.erase(untried_.begin());
    connection_ = std::make_unique<Connection>(*pool_->route, address_, !untried_.empty());
    step_ = pool_->env.After(kConnectTimeout, [this] {
      if (connection_->sent()) return;
      OnEnd(absl::UnavailableError(
          absl::StrCat("no connection after ", absl::FormatDuration(kConnectTimeout))));
    });
    Send();
  }

  void Send() {
    awaited_ = "a connection";
    connection_->Send(request_, on_data_ ? kMaxStreamChunkBytes : request_.max_reply_bytes, *this);
  }

  void OnHead(HttpResponse head) override {
    response_ = std::move(head);
    step_.reset();
    if (streaming()) pool_->MoveTo(ConnectQueue::Line::kWorking);
    if (!reused_) pool_->good_address = address_;
    if (none_at_hand_) response_.connecting = connection_->sent_at().value_or(began_) - began_;
  }

  void OnBody(absl::string_view bytes) override {
    if (streaming()) {
      pool_->MoveTo(ConnectQueue::Line::kWorking);
      const std::shared_ptr<DataCallback> on_data = on_data_;
      (*on_data)(bytes);
    } else if (bytes.size() > request_.max_reply_bytes - response_.body.size()) {
      Fail(absl::StatusCode::kResourceExhausted,
           absl::StrCat("the reply is longer than ", request_.max_reply_bytes, " bytes"));
    } else {
      response_.body.append(bytes.data(), bytes.size());
    }
  }

  void OnEnd(absl::Status status) override {
    if (status.ok()) {
      // An error proves nothing: a balancer sends those for a dead server too.
      if (response_.code < 300) pool_->MoveTo(ConnectQueue::Line::kWorking);
      pool_->Put(std::move(connection_));
      Finish(std::move(response_));
      return;
    }
    if (pool_->env.Now() >= request_.deadline || (!sent() && too_late_to_send())) {
      TimeOut();
      return;
    }
    const bool unanswered = response_.code == 0 && absl::IsUnavailable(status);
    const bool unsent = !connection_->sent();
    if (unanswered && reused_ && (unsent || request_.method == "GET")) {
      Open();  // It was closed just as we took it.
    } else if (unanswered && unsent && !untried_.empty()) {
      Connect();
    } else {
      pool_->MoveTo(ConnectQueue::Line::kUnproven);
      Fail(status.code(), status.message());
    }
  }

  void TimeOut() {
    // The next request starts with another address, in case this one accepts and then hangs.
    if (response_.code == 0 && !untried_.empty()) pool_->good_address = untried_.front();
    const absl::string_view awaited = !sent()               ? awaited_
                                      : response_.code == 0 ? "a reply"
                                                            : "the rest of the reply";
    Fail(absl::StatusCode::kDeadlineExceeded, absl::StrCat("timed out waiting for ", awaited));
  }

  void Fail(absl::StatusCode code, absl::string_view reason) {
    // What became of a pooled connection without a sign has likely become of the others too.
    if (reused_ && response_.code == 0) pool_->CloseIdle();
    std::string where = route().server.HostAndPort();
    if (route().proxy) absl::StrAppend(&where, " through proxy ", route().proxy->HostAndPort());
    Finish(absl::Status(code, absl::StrCat(where, ": ", reason)));
  }

  void Finish(absl::StatusOr<HttpResponse> result) {
    if (!result.ok() && !sent()) result = MarkNeverSent(result.status());
    connection_.reset();
    deadline_.reset();
    send_by_.reset();
    step_.reset();
    std::exchange(done_, nullptr)(std::move(result));
  }

  std::shared_ptr<ConnectionPool> pool_;
  const Instant began_ = pool_->env.Now();
  HttpRequest request_;
  std::shared_ptr<DataCallback> on_data_;  // Shared, so that it may destroy us.
  HttpCallback done_;
  HttpResponse response_;

  absl::string_view awaited_ = "a connection";  // Until it is sent.
  Resolver::Addresses untried_;
  std::string address_;
  bool none_at_hand_ = false;
  bool reused_ = false;
  std::unique_ptr<Connection> connection_;
  Handle step_;  // The wait for a turn, the lookup, and then the timer for connecting.
  Handle deadline_;
  Handle send_by_;
};

class Transport final : public HttpClient {
 public:
  explicit Transport(std::shared_ptr<ConnectionPool> pool) : pool_(std::move(pool)) {}
  ~Transport() override { pool_->CloseIdle(); }

  Handle Send(HttpRequest request, HttpCallback done) override {
    return Stream(std::move(request), nullptr, std::move(done));
  }

  Handle Stream(HttpRequest request, Exchange::DataCallback on_data, HttpCallback done) override {
    return std::make_unique<Exchange>(pool_, std::move(request), std::move(on_data),
                                      std::move(done));
  }

 private:
  std::shared_ptr<ConnectionPool> pool_;
};

}  // namespace

std::unique_ptr<HttpClient> NewTransport(Env& env, Resolver& resolver, ConnectQueue& turns,
                                         const Endpoint& endpoint) {
  return std::make_unique<Transport>(
      std::make_shared<ConnectionPool>(env, resolver, turns, endpoint));
}

}  // namespace sharder
