// A simulated process: the Env of one program, with clocks and files of its own.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sharder/base/env.h"
#include "test/sim/world.h"

namespace sharder::sim {

class Network;

struct ClockSkew {
  double rate = 1;        // Seconds on the monotonic clock for each true one.
  absl::Duration offset;  // Of the wall clock.
};

// What a process has counted.
struct Counters final : Metrics {
  void CountWrite(WriteKind kind, absl::string_view, absl::string_view,
                  absl::string_view) override {
    ++writes[kind];
  }
  void CountFence(absl::string_view) override { ++fences; }
  void CountWatchRestart(absl::string_view reason) override {
    ++watch_restarts[std::string(reason)];
  }
  void CountRequest(absl::string_view, int code) override { ++requests_by_code[code]; }

  std::map<WriteKind, int> writes;
  int fences = 0;
  std::map<std::string, int> watch_restarts;
  std::map<int, int> requests_by_code;
};

// Runs a process's callbacks, or holds them while it is paused. Timers and connections share it,
// because they may outlive the process.
class Inbox {
 public:
  enum class Source { kTimer, kNetwork };

  void Deliver(Source source, std::function<void()> callback);
  void Pause() { paused_ = true; }
  // Keeps the order within each source. Which of them goes first is left to chance.
  void Resume(World& world);
  void Close();

  bool paused() const { return paused_; }
  bool closed() const { return closed_; }

 private:
  bool paused_ = false;
  bool closed_ = false;
  std::deque<std::function<void()>> timers_;
  std::deque<std::function<void()>> network_;
};

// A restart is a new Process, which may have the same name.
class Process final : public Env, private Logger {
 public:
  Process(Network& network, std::string name, ClockSkew skew = {});
  ~Process() override { Crash(); }

  // As SIGSTOP and SIGCONT. The clocks run on, and so do requests that were sent.
  void Pause();
  void Resume();
  // From now on nothing is sent and no callback runs.
  void Crash() { inbox_->Close(); }
  void StepWallClock(absl::Duration by) { skew_.offset += by; }
  // No monotonic clock does this. It stands for a program that does not keep to its waits.
  void Leap(absl::Duration by);

  const std::string& name() const { return name_; }
  bool paused() const { return inbox_->paused(); }
  // When it started or last resumed, in true time.
  absl::Duration awake_since() const { return awake_since_; }
  std::map<std::string, std::string>& files() { return files_; }
  // What Run answers, 10 ms later. Without it, no program is found.
  void OnRun(std::function<absl::StatusOr<std::string>(const Command&)> programs) {
    programs_ = std::move(programs);
  }
  // Warnings and errors, as `message key=value ...`.
  const std::vector<std::string>& warnings() const { return warnings_; }
  Counters& counters() { return counters_; }

  Instant Now() override;
  absl::Time WallTime() override { return world_.wall_time() + skew_.offset; }
  uint64_t Random() override { return world_.Random(); }
  Handle After(absl::Duration delay, std::function<void()> callback) override;
  std::unique_ptr<HttpClient> NewHttpClient(const Endpoint& endpoint) override;
  absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes) override;
  Handle Run(Command command, std::function<void(absl::StatusOr<std::string>)> done) override;
  Logger& log() override { return *this; }
  Metrics& metrics() override { return counters_; }

  // The true time that it takes for Now() to advance by `local`.
  absl::Duration TrueDuration(absl::Duration local) const;

 private:
  class Client;
  struct Timer {
    Instant due;
    std::function<void()> callback;
  };

  void Schedule(const std::shared_ptr<Timer>& timer, absl::Duration delay);
  bool Enabled(LogLevel level) const override;
  void Write(LogLevel level, absl::string_view message, LogFields fields) override;

  Network& network_;
  World& world_;
  std::string name_;
  ClockSkew skew_;
  absl::Duration awake_since_;
  Instant origin_;
  std::vector<std::weak_ptr<Timer>> timers_;
  std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  std::map<std::string, std::string> files_;
  std::function<absl::StatusOr<std::string>(const Command&)> programs_;
  std::vector<std::string> warnings_;
  Counters counters_;
};

}  // namespace sharder::sim
