// Takes log lines to a file descriptor whose reader may be slow, stalled or gone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace sharder {

// Thread-safe. A thread of its own does the writes, which may block: making the descriptor
// non-blocking would do the same to every process that shares it, such as the user's shell.
class LogOutput {
 public:
  // A reader that has not taken a line in this time is stalled, and not just slow.
  static constexpr absl::Duration kStallTime = absl::Seconds(2);
  // A line is dropped while this much waits for a slow reader, or for a stalled one.
  static constexpr size_t kMaxBytes = size_t{8} << 20;
  static constexpr size_t kMaxBytesWhileStalled = size_t{128} << 10;

  // Makes the line that says how many were dropped. It may be called after we are destroyed.
  using Notice = std::function<std::string(int64_t lines)>;

  // `descriptor` must stay open until all is written.
  LogOutput(int descriptor, Notice notice);
  LogOutput(const LogOutput&) = delete;
  LogOutput& operator=(const LogOutput&) = delete;
  // Does not wait.
  ~LogOutput();

  // Never waits for the reader.
  void Write(absl::string_view line);
  // Waits until all is written, the reader is stalled, or `limit` has passed.
  void Flush(absl::Duration limit);
  // How many lines were dropped since the last call.
  int64_t TakeDropped();

 private:
  struct State;

  const std::shared_ptr<State> state_;  // The thread has a share, as it may never return.
};

}  // namespace sharder
