#include "sharder/runtime/log_output.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "sharder/base/instant.h"
#include "sharder/net/reactor.h"

namespace sharder {
namespace {

// One write for each line, so that a pipe never mixes it with another process's.
bool WriteWhole(int descriptor, absl::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(descriptor, text.data(), text.size());
    if (written > 0) {
      text.remove_prefix(written);
    } else if (written < 0 && (errno == EAGAIN || errno == EINTR)) {
      // Another process has made it non-blocking.
      pollfd writable{.fd = descriptor, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

struct LogOutput::State {
  State(int descriptor, Notice notice) : descriptor(descriptor), notice(std::move(notice)) {}

  void Run() {
    // The signals are the loop's. Blocking SIGPIPE also makes a closed pipe a mere error.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);

    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [this] { return !lines.empty() || closed; });
      if (lines.empty()) return;
      // The notice follows what waits now, so a reader that never catches up still gets it.
      bool taken = false;
      for (size_t left = lines.size(); left > 0; --left) {
        const std::string line = std::move(lines.front());
        lines.pop_front();
        taken = Send(line, lock);
        bytes -= line.size();
        if (!taken) Drop();
      }
      if (const int64_t count = unannounced; taken && count > 0 && Send(notice(count), lock)) {
        unannounced -= count;
      }
      changed.notify_all();
    }
  }

  bool Send(const std::string& line, std::unique_lock<std::mutex>& lock) {
    stalls_at = MonotonicNow() + kStallTime;
    lock.unlock();
    const bool taken = WriteWhole(descriptor, line);
    lock.lock();
    stalls_at = Instant::Future();
    return taken;
  }

  void Drop() {
    ++unannounced;
    ++uncounted;
  }

  const int descriptor;
  const Notice notice;

  std::mutex mutex;  // Guards the rest.
  std::condition_variable changed;
  std::deque<std::string> lines;
  size_t bytes = 0;                       // Of `lines`, and of the one that is being written.
  Instant stalls_at = Instant::Future();  // While a write is under way.
  int64_t unannounced = 0;
  int64_t uncounted = 0;
  bool closed = false;
};

LogOutput::LogOutput(int descriptor, Notice notice)
    : state_(std::make_shared<State>(descriptor, std::move(notice))) {
  std::thread([state = state_] { state->Run(); }).detach();
}

LogOutput::~LogOutput() {
  const std::lock_guard lock(state_->mutex);
  state_->closed = true;
  state_->changed.notify_all();
}

void LogOutput::Write(absl::string_view line) {
  const std::lock_guard lock(state_->mutex);
  const bool stalled = MonotonicNow() >= state_->stalls_at;
  if (state_->bytes >= (stalled ? kMaxBytesWhileStalled : kMaxBytes)) return state_->Drop();
  state_->bytes += line.size();
  state_->lines.emplace_back(line);
  state_->changed.notify_all();
}

void LogOutput::Flush(absl::Duration limit) {
  const Instant deadline = MonotonicNow() + limit;
  std::unique_lock lock(state_->mutex);
  while (state_->bytes > 0 || state_->stalls_at < Instant::Future()) {
    const absl::Duration left = std::min(deadline, state_->stalls_at) - MonotonicNow();
    if (left <= absl::ZeroDuration()) return;
    state_->changed.wait_for(lock, absl::ToChronoNanoseconds(std::min(left, kStallTime)));
  }
}

int64_t LogOutput::TakeDropped() {
  const std::lock_guard lock(state_->mutex);
  return std::exchange(state_->uncounted, 0);
}

}  // namespace sharder
