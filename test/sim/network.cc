#include "test/sim/network.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sharder/base/json.h"
#include "sharder/base/text.h"
#include "test/sim/process.h"

namespace sharder::sim {

absl::string_view Call::path() const {
  return absl::string_view(request.target).substr(0, request.target.find('?'));
}

std::string Call::Parameter(absl::string_view name) const {
  const size_t start = request.target.find('?');
  if (start == std::string::npos) return "";
  const absl::string_view query = absl::string_view(request.target).substr(start + 1);
  for (absl::string_view pair : absl::StrSplit(query, '&')) {
    if (absl::ConsumePrefix(&pair, name) && absl::ConsumePrefix(&pair, "=")) {
      return UrlUnescape(pair).value();
    }
  }
  return "";
}

absl::string_view Call::Header(absl::string_view name) const {
  for (const auto& [key, value] : request.headers) {
    if (absl::EqualsIgnoreCase(key, name)) return value;
  }
  return "";
}

absl::Duration Call::timeout() const {
  absl::Duration limit;
  return absl::ParseDuration(Parameter("timeout"), &limit) ? limit : absl::Minutes(1);
}

bool Call::is_watch() const {
  const std::string watch = Parameter("watch");
  return watch == "true" || watch == "1";
}

bool Call::About(absl::string_view part) const { return absl::StrContains(path(), part); }

HttpResponse StatusResponse(int code, absl::string_view message) {
  static const std::map<int, std::string> reasons = {{400, "BadRequest"},
                                                     {401, "Unauthorized"},
                                                     {403, "Forbidden"},
                                                     {404, "NotFound"},
                                                     {405, "MethodNotAllowed"},
                                                     {409, "Conflict"},
                                                     {410, "Expired"},
                                                     {422, "Invalid"},
                                                     {429, "TooManyRequests"},
                                                     {500, "InternalError"},
                                                     {503, "ServiceUnavailable"},
                                                     {504, "Timeout"}};
  const auto known = reasons.find(code);
  std::string reason = known == reasons.end() ? "" : known->second;
  if (code == 409 && absl::EndsWith(message, "already exists")) reason = "AlreadyExists";
  return {.code = code,
          .content_type = "application/json",
          .body = Json::Object({{"kind", "Status"},
                                {"apiVersion", "v1"},
                                {"status", "Failure"},
                                {"message", message},
                                {"reason", reason},
                                {"code", code}})
                      .text()};
}

class Network::Connection final : public Responder,
                                  public std::enable_shared_from_this<Connection> {
 public:
  Connection(Network& network, Call call, std::shared_ptr<Inbox> inbox,
             std::function<void(absl::string_view)> on_data, HttpCallback done)
      : network_(network),
        world_(network.world_),
        id_(network.next_id_++),
        call_(std::move(call)),
        inbox_(std::move(inbox)),
        on_data_(on_data ? std::make_shared<decltype(on_data)>(std::move(on_data)) : nullptr),
        done_(std::move(done)) {}

  const Call& call() const { return call_; }

  bool held_up() const {
    return (silent_ && !broken_) || network_.Partitioned(call_) ||
           fate_.connect_delay + fate_.request_delay + fate_.server_delay + fate_.commit_delay +
                   fate_.reply_delay >
               absl::Seconds(1);
  }

  void Start() {
    network_.open_[id_] = shared_from_this();
    if (call_.time_to_send > absl::ZeroDuration() && !inbox_->closed()) {
      for (auto hook = network_.hooks_.begin(); hook != network_.hooks_.end();) {
        (hook++)->second(call_, fate_);
      }
    }
    if (fate_.connect_delay >= call_.time_to_send || inbox_->closed()) {
      return TimeOutAfter(call_.time_to_send,
                          MarkNeverSent(absl::DeadlineExceededError("no connection in time")));
    }
    TimeOutAfter(call_.time_to_finish, absl::DeadlineExceededError("no reply in time"));
    if (fate_.connect_delay == absl::ZeroDuration()) return Send();
    world_.Post(fate_.connect_delay, [self = shared_from_this()] { self->Send(); });
  }

  void Cancel() {
    const std::shared_ptr<Connection> self = shared_from_this();
    Close(/*failed=*/false);
    on_data_ = nullptr;
    std::exchange(done_, nullptr);
  }

  void Break() {
    broken_ = !std::exchange(silent_, true);
    world_.Post(absl::ZeroDuration(), [self = shared_from_this()] {
      self->Complete(absl::UnavailableError("connection reset by peer"));
    });
  }

  void Silence() { silent_ = true; }

  void Write(std::string data) override {
    if (!open()) return;
    if (!on_data_) {
      unstreamed_ += data;
      return;
    }
    if (fate_.on_data) fate_.on_data(data);
    if (data.empty()) return;
    SendBack([this, data = std::move(data)] {
      if (!on_data_) return;
      const auto on_data = on_data_;
      (*on_data)(data);
    });
  }

  void Finish(absl::StatusOr<HttpResponse> response) override {
    if (!open()) return;
    if (response.ok() && !unstreamed_.empty()) response->body.insert(0, unstreamed_);
    if (fate_.on_reply) fate_.on_reply(response);
    if (response.ok() && response->code == 200 && on_data_) {
      Write(std::exchange(response->body, ""));
    }
    if (response.ok() && response->body.size() > call_.request.max_reply_bytes) {
      response = absl::ResourceExhaustedError("the reply is too long");
    }
    finished_ = true;
    world_.Post(NextArrival(), [self = shared_from_this(), reply = std::move(response)]() mutable {
      if (self->Passes()) self->Complete(std::move(reply));
    });
  }

  bool open() const override { return !finished_ && !closed_; }

 private:
  void TimeOutAfter(absl::Duration timeout, const absl::Status& error) {
    world_.Post(timeout, [weak = weak_from_this(), error] {
      if (const std::shared_ptr<Connection> self = weak.lock()) self->Complete(error);
    });
  }

  void Send() {
    if (closed_ || inbox_->closed()) return;
    if (world_.tracing()) {
      world_.Trace(call_.from, "#", id_, " ", call_.request.method, " ", call_.url,
                   UrlUnescape(call_.request.target).value(), " ", call_.request.body);
    }
    call_.sent_at = world_.now();
    for (const auto& [id, observer] : network_.observers_) observer->OnSent(call_);
    if (!Passes()) return;
    world_.Post(network_.Latency() + fate_.request_delay,
                [self = shared_from_this()] { self->Arrive(); });
  }

  void Arrive() {
    if (fate_.answer) return Finish(*fate_.answer);
    const absl::Duration delay = fate_.server_delay + fate_.commit_delay;
    if (delay == absl::ZeroDuration()) return Serve();
    const absl::Duration limit = call_.timeout();
    if (fate_.server_delay < limit) {
      world_.Post(delay, [self = shared_from_this()] { self->Serve(); });
    }
    if (delay >= limit) {
      world_.Post(limit, [self = shared_from_this()] {
        self->Finish(StatusResponse(504, "request did not complete within the allotted timeout"));
      });
    }
  }

  void Serve() {
    Server* server = network_.servers_[call_.url];
    if (server == nullptr)
      return Finish(MarkNeverSent(absl::UnavailableError("connection refused")));
    if (fate_.may_commit_late && world_.now() > call_.sent_at + call_.timeout() &&
        !fate_.may_commit_late(call_)) {
      world_.Trace(call_.from, "#", id_, " is too late, and never commits");
      return Finish(StatusResponse(504, "request did not complete within the allotted timeout"));
    }
    server->Serve(call_, shared_from_this());
    for (const auto& [id, observer] : network_.observers_) observer->OnServed(call_);
  }

  // What is sent on one connection arrives in order.
  absl::Duration NextArrival() {
    last_arrival_ = std::max(last_arrival_, world_.now() + network_.Latency() + fate_.reply_delay);
    return last_arrival_ - world_.now();
  }

  bool Passes() {
    if (network_.Partitioned(call_)) silent_ = true;
    return !silent_ && !closed_;
  }

  void SendBack(std::function<void()> callback) {
    world_.Post(NextArrival(), [self = shared_from_this(), run = std::move(callback)]() mutable {
      if (!self->Passes()) return;
      self->inbox_->Deliver(Inbox::Source::kNetwork, [self, run = std::move(run)] { run(); });
    });
  }

  void Complete(absl::StatusOr<HttpResponse> response) {
    if (closed_) return;
    const bool refused = response.ok() && (response->code == 403 || response->code >= 429);
    Close(/*failed=*/!response.ok() || refused || fate_.answer);
    if (world_.tracing()) {
      world_.Trace(call_.from, "#", id_, " -> ",
                   response.ok() ? absl::StrCat(response->code) : response.status().ToString());
    }
    inbox_->Deliver(Inbox::Source::kNetwork,
                    [self = shared_from_this(), response = std::move(response)]() mutable {
                      if (self->done_) std::exchange(self->done_, nullptr)(std::move(response));
                    });
  }

  void Close(bool failed) {
    if (std::exchange(closed_, true)) return;
    using Ending = Observer::Ending;
    const Ending ending = held_up() ? Ending::kHeldUp : failed ? Ending::kFailed : Ending::kInOrder;
    for (const auto& [id, observer] : network_.observers_) observer->OnEnded(call_, ending);
    network_.open_.erase(id_);
  }

  Network& network_;
  World& world_;
  int64_t id_;
  Call call_;
  Fate fate_;
  std::shared_ptr<Inbox> inbox_;
  // Shared, so that it can cancel the call while it runs.
  std::shared_ptr<std::function<void(absl::string_view)>> on_data_;
  HttpCallback done_;
  std::string unstreamed_;
  absl::Duration last_arrival_;
  bool finished_ = false;  // By the server.
  bool closed_ = false;    // By the client.
  bool silent_ = false;
  bool broken_ = false;  // It is silent, and the client is being told so.
};

Handle Network::Intercept(Hook hook) {
  const int64_t id = next_id_++;
  hooks_[id] = std::move(hook);
  return OnDestroy([this, id] { hooks_.erase(id); });
}

Handle Network::Observe(Observer& observer) {
  const int64_t id = next_id_++;
  observers_[id] = &observer;
  return OnDestroy([this, id] { observers_.erase(id); });
}

Handle Network::Partition(std::string from, std::string url) {
  const int64_t id = next_id_++;
  partitions_[id] = {std::move(from), std::move(url)};
  return OnDestroy([this, id] { partitions_.erase(id); });
}

int Network::CountOpen(const CallFilter& filter) { return static_cast<int>(Open(filter).size()); }

bool Network::IsAnyHeldUp(const CallFilter& filter) {
  return std::any_of(open_.begin(), open_.end(), [&](const auto& entry) {
    return entry.second->held_up() && filter(entry.second->call());
  });
}

void Network::Break(const CallFilter& filter) {
  for (const auto& connection : Open(filter)) connection->Break();
}

void Network::Silence(const CallFilter& filter) {
  for (const auto& connection : Open(filter)) connection->Silence();
}

Handle Network::Connect(Call call, std::shared_ptr<Inbox> inbox,
                        std::function<void(absl::string_view)> on_data, HttpCallback done) {
  auto connection = std::make_shared<Connection>(*this, std::move(call), std::move(inbox),
                                                 std::move(on_data), std::move(done));
  connection->Start();
  return OnDestroy([connection] { connection->Cancel(); });
}

bool Network::Partitioned(const Call& call) const {
  return std::any_of(partitions_.begin(), partitions_.end(), [&](const auto& partition) {
    const auto& [from, url] = partition.second;
    return (from.empty() || from == call.from) && (url.empty() || url == call.url);
  });
}

std::vector<std::shared_ptr<Network::Connection>> Network::Open(const CallFilter& filter) {
  std::vector<std::shared_ptr<Connection>> result;
  for (const auto& [id, connection] : open_) {
    if (!filter || filter(connection->call())) result.push_back(connection);
  }
  return result;
}

}  // namespace sharder::sim
