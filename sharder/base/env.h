// The event loop's only way to the world. A simulation replaces it and runs the rest unchanged.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "sharder/base/handle.h"
#include "sharder/base/http.h"
#include "sharder/base/instant.h"
#include "sharder/base/log.h"
#include "sharder/base/metrics.h"

namespace sharder {

// How the runs of one cluster's plugin have gone. The Env that runs them keeps it up to date.
struct RunHistory {
  absl::Duration last_success;  // How long it took.
  int overruns = 0;             // Runs in a row that were stopped for taking too long.
  Instant running_since = Instant::Future();
};

// A program to run, such as a kubeconfig's exec plugin.
struct Command {
  std::string program;  // Looked up in PATH unless it contains a slash.
  std::vector<std::string> args;
  std::vector<std::pair<std::string, std::string>> env;  // Added to our own, in this order.
  absl::Duration timeout = absl::Seconds(30);
  size_t max_output_bytes = size_t{1} << 20;
  // Set if it is one of a fleet's many. Then it waits for its turn, whatever it has started ends
  // with it, and its standard error is no part of an error's message, but its payload
  // kStandardError.
  std::shared_ptr<RunHistory> fleet_history;
};

inline constexpr absl::string_view kStandardError = "sharder/standard-error";

// Used from the loop's thread only. It outlives everything that is built on it.
class Env {
 public:
  virtual ~Env() = default;

  // Monotonic, and read afresh on each call. It keeps running while the process is stopped.
  virtual Instant Now() = 0;
  // For timestamps that others read. It may jump, so it never times a Lease.
  virtual absl::Time WallTime() = 0;
  virtual uint64_t Random() = 0;

  // Timers that are due at the same instant run in the order in which they were set.
  [[nodiscard]] virtual Handle After(absl::Duration delay, std::function<void()> callback) = 0;

  // Never fails or blocks: what is wrong with the endpoint is the error of each request.
  virtual std::unique_ptr<HttpClient> NewHttpClient(const Endpoint& endpoint) = 0;

  // Reads a small local file. A longer one fails with kResourceExhausted.
  virtual absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes) = 0;
  // Calls back with the standard output of a program that exited with 0.
  [[nodiscard]] virtual Handle Run(Command command,
                                   std::function<void(absl::StatusOr<std::string>)> done) = 0;

  virtual Logger& log() = 0;
  virtual Metrics& metrics() = 0;
};

}  // namespace sharder
