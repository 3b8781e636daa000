// Carries HTTP between simulated processes and servers, and lets a test decide what goes wrong.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "sharder/base/http.h"
#include "test/sim/world.h"

namespace sharder::sim {

class Inbox;

// A request on its way.
struct Call {
  std::string from;  // The process's name.
  std::string url;   // The server's.
  HttpRequest request;
  // The request's `send_by` and `deadline`, in true time from the start of the call.
  absl::Duration time_to_send;
  absl::Duration time_to_finish;
  absl::Duration sent_at;  // Once it has been.

  absl::string_view path() const;
  // Unescaped; empty if there is none.
  std::string Parameter(absl::string_view name) const;
  absl::string_view Header(absl::string_view name) const;
  // How long the server works on it.
  absl::Duration timeout() const;
  bool is_watch() const;
  // The first page of a list, or a later one.
  bool is_list() const { return !Parameter("limit").empty(); }
  bool is_write() const { return request.method != "GET"; }
  // Whether the path contains `part`.
  bool About(absl::string_view part) const;
};

// What happens to one call. By default it goes through.
struct Fate {
  // Before anything is sent. It is cut short by the request's `send_by`, and by cancelling.
  absl::Duration connect_delay;
  // An infinite delay loses the message. Delays come on top of the network's latency.
  absl::Duration request_delay;
  absl::Duration reply_delay;
  // Spent in the server before it acts, and so cut short by `?timeout=`.
  absl::Duration server_delay;
  // Given in place of the server's answer, which never sees the request. An error stands for a
  // connection that fails.
  std::optional<absl::StatusOr<HttpResponse>> answer;
  // A write that the server has accepted commits this much later, whatever its time-out: etcd has
  // lost quorum, or a proxy sits on the request.
  absl::Duration commit_delay;
  // If set, a write that would commit more than its time-out after it was sent is lost unless this
  // agrees at that moment.
  std::function<bool(const Call&)> may_commit_late;
  // These two may change what the server sends back.
  std::function<void(absl::StatusOr<HttpResponse>&)> on_reply;
  std::function<void(std::string&)> on_data;
};

// The server's end of a connection.
class Responder {
 public:
  virtual ~Responder() = default;

  // Sends a piece of a 200 reply's body.
  virtual void Write(std::string data) = 0;
  virtual void Finish(absl::StatusOr<HttpResponse> response) = 0;
  // False once the reply is finished or the client has gone.
  virtual bool open() const = 0;
};

class Server {
 public:
  virtual ~Server() = default;
  virtual void Serve(const Call& call, std::shared_ptr<Responder> responder) = 0;
};

// A Kubernetes Status reply, such as a Fate's answer.
HttpResponse StatusResponse(int code, absl::string_view message = "injected");

// A request that was sent still arrives after its sender has cancelled it, or has died.
class Network {
 public:
  using CallFilter = std::function<bool(const Call&)>;
  using Hook = std::function<void(Call&, Fate&)>;

  // Hears what becomes of each call, and changes nothing.
  class Observer {
   public:
    // kHeldUp: it was lost, or delayed for over a second, of which the client could not know at the
    // time.
    enum class Ending { kInOrder, kFailed, kHeldUp };

    virtual ~Observer() = default;
    virtual void OnSent(const Call&) {}
    virtual void OnServed(const Call&) {}
    virtual void OnEnded(const Call&, Ending) {}
  };

  explicit Network(World& world) : world_(world) {}
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  World& world() { return world_; }

  // A null `server` makes the URL refuse connections, as does one that nobody has listened on.
  void Listen(const std::string& url, Server* server) { servers_[url] = server; }
  // Each way, and drawn for each message. It starts at 0.5 to 1.5 ms.
  void SetLatency(absl::Duration low, absl::Duration high) { latency_ = {low, high}; }

  // `hook` sees each call as it is sent, after older hooks, and may change it and its fate.
  [[nodiscard]] Handle Intercept(Hook hook);

  [[nodiscard]] Handle Observe(Observer& observer);

  // While the Handle lives, all between `from` and `url` is lost; an empty one matches all. A
  // connection that has lost something stays silent for good.
  [[nodiscard]] Handle Partition(std::string from, std::string url);

  // These four are about the calls that their clients still wait on.
  int CountOpen(const CallFilter& filter = nullptr);
  bool IsAnyHeldUp(const CallFilter& filter);
  void Break(const CallFilter& filter = nullptr);
  // Nothing more arrives, and neither end is told.
  void Silence(const CallFilter& filter = nullptr);

  // For Process. `on_data` is null unless the reply is streamed.
  [[nodiscard]] Handle Connect(Call call, std::shared_ptr<Inbox> inbox,
                               std::function<void(absl::string_view)> on_data, HttpCallback done);

 private:
  class Connection;

  absl::Duration Latency() { return world_.Between(latency_.first, latency_.second); }
  bool Partitioned(const Call& call) const;
  std::vector<std::shared_ptr<Connection>> Open(const CallFilter& filter);

  World& world_;
  std::pair<absl::Duration, absl::Duration> latency_ = {absl::Microseconds(500),
                                                        absl::Microseconds(1500)};
  std::map<std::string, Server*> servers_;
  int64_t next_id_ = 0;
  std::map<int64_t, Hook> hooks_;
  std::map<int64_t, Observer*> observers_;
  std::map<int64_t, std::pair<std::string, std::string>> partitions_;
  std::map<int64_t, std::shared_ptr<Connection>> open_;
};

}  // namespace sharder::sim
