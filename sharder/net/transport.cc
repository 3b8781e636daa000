#include "sharder/net/transport.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sharder/base/alarm.h"
#include "sharder/net/connection.h"

namespace sharder {
namespace {

// Below the idle limits of common load balancers, and of cpprestsdk itself.
constexpr absl::Duration kIdleTimeout = absl::Seconds(25);
// Each connection takes some 100 KiB. Once there are more than one cluster can use, as in a fleet,
// a pool keeps only one for that long.
constexpr int kCrowdedAt = 300;
constexpr absl::Duration kCrowdedIdleTimeout = absl::Seconds(1);
// For TCP, a tunnel and TLS. A watch's own deadline is many minutes away.
constexpr absl::Duration kConnectTimeout = absl::Seconds(15);
// Several times the largest object that etcd stores.
constexpr size_t kMaxStreamChunkBytes = size_t{16} << 20;

// What a client and its requests share.
class ConnectionPool {
 public:
  ConnectionPool(Env& env, Resolver& resolver, const Endpoint& endpoint)
      : env(env),
        resolver(resolver),
        route(Route::Parse(endpoint)),
        expiry_(env, [this] { CloseExpired(); }) {}

  // The most recently used one, so that those left over from a burst expire. Null for none.
  std::unique_ptr<Connection> Take() {
    while (!idle_.empty()) {
      Idle last = std::move(idle_.back());
      idle_.pop_back();
      // The spare must outlive a watch's connection that is put back and taken again.
      if (!idle_.empty()) idle_.back().until = idle_.back().since + kIdleTimeout;
      if (env.Now() < last.until && last.connection->Reusable()) return std::move(last.connection);
    }
    return nullptr;
  }

  void Put(std::unique_ptr<Connection> connection) {
    if (Connection::OpenCount() > kCrowdedAt) {
      const Instant soon = env.Now() + kCrowdedIdleTimeout;
      for (Idle& spare : idle_) spare.until = std::min(spare.until, soon);
    }
    idle_.push_back({std::move(connection), env.Now(), env.Now() + kIdleTimeout});
    expiry_.RingBy(idle_.front().until);
  }

  void CloseIdle() { idle_.clear(); }

  Env& env;
  Resolver& resolver;
  const absl::StatusOr<std::shared_ptr<const Route>> route;
  std::string good_address;  // Of the host's several, the one that last answered.

 private:
  struct Idle {
    std::unique_ptr<Connection> connection;
    Instant since;
    Instant until;
  };

  void CloseExpired() {
    std::erase_if(idle_, [now = env.Now()](const Idle& idle) { return idle.until <= now; });
    if (!idle_.empty()) expiry_.RingAt(idle_.front().until);
  }

  std::vector<Idle> idle_;
  Alarm expiry_;
};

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
    deadline_ = env.After(request_.deadline - env.Now(), [this] { TimeOut(); });
    if (request_.send_by < request_.deadline) {
      send_by_ = env.After(request_.send_by - env.Now(), [this] {
        if (!sent()) TimeOut();
      });
    }
    if (too_late_to_send()) return;
    connection_ = pool_->Take();
    reused_ = connection_ != nullptr;
    if (reused_) {
      Send();
    } else {
      Resolve();
    }
  }

 private:
  const Route& route() const { return **pool_->route; }
  bool sent() const { return connection_ != nullptr && connection_->sent(); }
  bool too_late_to_send() const {
    return pool_->env.Now() >= std::min(request_.send_by, request_.deadline);
  }

  void Resolve() {
    const std::string& host = route().first_hop().address.host;
    if (IsIpAddress(host)) {
      untried_ = {host};
      Connect();
      return;
    }
    resolving_ = true;
    step_ = pool_->resolver.Resolve(host, [this](const absl::StatusOr<Resolver::Addresses>& found) {
      resolving_ = false;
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
    connection_->Send(request_, on_data_ ? kMaxStreamChunkBytes : request_.max_reply_bytes, *this);
  }

  void OnHead(HttpResponse head) override {
    response_ = std::move(head);
    step_.reset();
    if (reused_) return;
    pool_->good_address = address_;
    response_.connecting = connection_->sent_at().value_or(began_) - began_;
  }

  void OnBody(absl::string_view bytes) override {
    if (on_data_ && response_.code == 200) {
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
      // It was closed just as we took it.
      reused_ = false;
      connection_.reset();
      Resolve();
    } else if (unanswered && unsent && !untried_.empty()) {
      Connect();
    } else {
      Fail(status.code(), status.message());
    }
  }

  void TimeOut() {
    // The next request starts with another address, in case this one accepts and then hangs.
    if (response_.code == 0 && !untried_.empty()) pool_->good_address = untried_.front();
    const absl::string_view awaited = resolving_            ? "DNS"
                                      : !sent()             ? "a connection"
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

  bool resolving_ = false;
  Resolver::Addresses untried_;
  std::string address_;
  bool reused_ = false;
  std::unique_ptr<Connection> connection_;
  Handle step_;  // The lookup, and then the timer for connecting.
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

std::unique_ptr<HttpClient> NewTransport(Env& env, Resolver& resolver, const Endpoint& endpoint) {
  return std::make_unique<Transport>(std::make_shared<ConnectionPool>(env, resolver, endpoint));
}

}  // namespace sharder
