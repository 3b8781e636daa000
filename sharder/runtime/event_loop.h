// The real Env: clocks, timers, files, programs and HTTP, on one thread.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "sharder/base/env.h"

namespace boost::asio {
class io_context;
}  // namespace boost::asio

namespace sharder {

// Callbacks run inside Run, on the thread that called it. Apart from Post and Quit, use the loop
// from that thread only. Destroy its Handles and clients before it. A process has one loop at a
// time, and makes the first before it starts any thread, because that changes its environment.
class EventLoop final : public Env {
 public:
  // `log` and `metrics` must outlive the loop. `name_server` is an "address:port" to ask in place
  // of those in /etc/resolv.conf.
  EventLoop(Logger& log, Metrics& metrics, const std::string& name_server = "");
  ~EventLoop() override;

  // Runs callbacks until Quit is called. It may then be called again.
  void Run();
  // Makes Run return once the callbacks that are under way have. Thread-safe.
  void Quit();
  // Runs `callback` on the loop, in the order of posting, or drops it if the loop is destroyed
  // first. Thread-safe.
  void Post(std::function<void()> callback);

  // Calls back with each of those signals as it comes.
  [[nodiscard]] Handle OnSignals(const std::vector<int>& signals,
                                 std::function<void(int)> callback);
  // The same for SIGTERM and SIGINT.
  [[nodiscard]] Handle OnStopSignal(std::function<void()> callback);

  // For I/O that Env does not offer. Its handlers run on the loop.
  static boost::asio::io_context& reactor();

  Instant Now() override;
  absl::Time WallTime() override;
  uint64_t Random() override;
  [[nodiscard]] Handle After(absl::Duration delay, std::function<void()> callback) override;
  std::unique_ptr<HttpClient> NewHttpClient(const Endpoint& endpoint) override;
  absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes) override;
  [[nodiscard]] Handle Run(Command command,
                           std::function<void(absl::StatusOr<std::string>)> done) override;
  Logger& log() override { return log_; }
  Metrics& metrics() override { return metrics_; }

 private:
  struct State;

  Logger& log_;
  Metrics& metrics_;
  std::unique_ptr<State> state_;
};

}  // namespace sharder
