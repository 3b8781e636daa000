#include "sharder/runtime/event_loop.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <map>
#include <mutex>
#include <random>
#include <utility>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "absl/time/clock.h"
#include "sharder/base/host.h"
#include "sharder/net/connect_queue.h"
#include "sharder/net/reactor.h"
#include "sharder/net/resolver.h"
#include "sharder/net/tls.h"
#include "sharder/net/transport.h"
#include "sharder/runtime/program_queue.h"
#include "sharder/runtime/subprocess.h"

namespace sharder {
namespace {

// A fleet needs a few descriptors for each cluster, and the usual soft limit is 1,024.
void RaiseDescriptorLimit() {
  constexpr rlim_t kPlenty = 1 << 20;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, kPlenty));
  setrlimit(RLIMIT_NOFILE, &limit);
}

void WakeReactor() {
  boost::asio::post(Reactor(), [] {});
}

// By due time, and then by the order of setting.
using TimerQueue = std::map<std::pair<Instant, uint64_t>, std::function<void()>>;

class Timer final : public Operation {
 public:
  Timer(TimerQueue& queue, TimerQueue::key_type key) : queue_(queue), key_(std::move(key)) {}
  // Not erase: the callback may own other timers, and must not die while the map is changing.
  ~Timer() override { queue_.extract(key_); }

 private:
  TimerQueue& queue_;
  TimerQueue::key_type key_;
};

class Signals final : public Operation {
 public:
  Signals(const std::vector<int>& signals, std::function<void(int)> callback)
      : callback_(std::make_shared<std::function<void(int)>>(std::move(callback))) {
    for (const int signal : signals) signals_.add(signal);
    Wait();
  }

 private:
  void Wait() {
    signals_.async_wait([this, weak = std::weak_ptr(callback_)](
                            const boost::system::error_code& error, int signal) {
      const auto callback = weak.lock();
      if (!callback || error) return;
      Wait();
      (*callback)(signal);
    });
  }

  std::shared_ptr<std::function<void(int)>> callback_;
  boost::asio::signal_set signals_{Reactor()};
};

}  // namespace

struct EventLoop::State {
  State(Env& env, const std::string& name_server)
      : resolver(env, name_server),
        connect_queue(env),
        programs(env),
        fleet_programs(env, std::bind_front(&Subprocesses::Run, &programs)) {}

  void RunPosted() {
    if (!has_posted) return;
    std::vector<std::function<void()>> batch;
    {
      const std::lock_guard lock(posted_mutex);
      batch.swap(posted);
      has_posted = false;
    }
    for (const auto& callback : batch) callback();
  }

  // Only those that are due already, so that a timer that keeps setting itself starves nobody.
  void RunDueTimers() {
    const TimerQueue::key_type end{MonotonicNow(), timers_set};
    while (!quit && !timers.empty() && timers.begin()->first < end) {
      timers.extract(timers.begin()).mapped()();
    }
  }

  // Timers start work, and I/O finishes it. If costly timers were always due and I/O got a single
  // handler between them, requests would time out and their retries would keep it that way.
  void CatchUpOnIo(absl::Duration spent_on_timers) {
    if (spent_on_timers < absl::Microseconds(100)) return;
    const Instant until = MonotonicNow() + std::min(8 * spent_on_timers, absl::Milliseconds(500));
    while (!quit && !has_posted && MonotonicNow() < until && reactor.poll_one() > 0) {
      BetweenHandlers();
    }
  }

  // Runs one I/O handler, and waits for one unless a timer is due.
  void RunHandler() {
    const Instant now = MonotonicNow();
    const Instant due = timers.empty() ? Instant::Future() : timers.begin()->first.first;
    if (due <= now) {
      reactor.poll_one();
      return;
    }
    // Most timers are deadlines that never ring. Waking in vain is cheaper than following them.
    if (due < *wake_at) {
      const absl::Duration delay = std::min(due - now, absl::Hours(1));
      *wake_at = now + delay;
      wake.expires_after(absl::ToChronoNanoseconds(delay));
      wake.async_wait([at = wake_at](const boost::system::error_code& error) {
        if (!error) *at = Instant::Future();
      });
    }
    reactor.run_one();
  }

  boost::asio::io_context& reactor = Reactor();
  std::atomic<bool> quit = false;

  TimerQueue timers;
  uint64_t timers_set = 0;
  boost::asio::steady_timer wake{reactor};
  std::shared_ptr<Instant> wake_at = std::make_shared<Instant>(Instant::Future());

  std::mutex posted_mutex;
  std::vector<std::function<void()>> posted;
  std::atomic<bool> has_posted = false;

  std::mt19937_64 random{(uint64_t{std::random_device()()} << 32) | std::random_device()()};
  Resolver resolver;
  ConnectQueue connect_queue;
  Subprocesses programs;
  ProgramQueue fleet_programs;
};

EventLoop::EventLoop(Logger& log, Metrics& metrics, const std::string& name_server)
    : log_(log), metrics_(metrics) {
  HideSystemRoots();
  RaiseDescriptorLimit();
  std::signal(SIGPIPE, SIG_IGN);
  state_ = std::make_unique<State>(*this, name_server);
}

EventLoop::~EventLoop() {
  state_->posted.clear();
  state_.reset();
  DrainReactor();
}

void EventLoop::Run() {
  while (true) {
    const Instant start = MonotonicNow();
    state_->RunPosted();
    state_->RunDueTimers();
    BetweenHandlers();
    const absl::Duration spent_on_timers = MonotonicNow() - start;
    if (state_->quit.exchange(false)) return;
    state_->RunHandler();
    BetweenHandlers();
    state_->CatchUpOnIo(spent_on_timers);
  }
}

void EventLoop::Quit() {
  state_->quit = true;
  WakeReactor();
}

void EventLoop::Post(std::function<void()> callback) {
  {
    const std::lock_guard lock(state_->posted_mutex);
    state_->posted.push_back(std::move(callback));
    state_->has_posted = true;
  }
  WakeReactor();
}

Handle EventLoop::OnSignals(const std::vector<int>& signals, std::function<void(int)> callback) {
  return std::make_unique<Signals>(signals, std::move(callback));
}

Handle EventLoop::OnStopSignal(std::function<void()> callback) {
  return OnSignals({SIGTERM, SIGINT}, [callback = std::move(callback)](int) { callback(); });
}

boost::asio::io_context& EventLoop::reactor() { return Reactor(); }

Instant EventLoop::Now() { return MonotonicNow(); }

absl::Time EventLoop::WallTime() { return absl::Now(); }

uint64_t EventLoop::Random() { return state_->random(); }

Handle EventLoop::After(absl::Duration delay, std::function<void()> callback) {
  const TimerQueue::key_type key{Now() + std::max(delay, absl::ZeroDuration()),
                                 state_->timers_set++};
  state_->timers.emplace(key, std::move(callback));
  return std::make_unique<Timer>(state_->timers, key);
}

std::unique_ptr<HttpClient> EventLoop::NewHttpClient(const Endpoint& endpoint) {
  return NewTransport(*this, state_->resolver, state_->connect_queue, endpoint);
}

absl::StatusOr<std::string> EventLoop::ReadFile(const std::string& path, size_t max_bytes) {
  return ReadLocalFile(path, max_bytes);
}

Handle EventLoop::Run(Command command, std::function<void(absl::StatusOr<std::string>)> done) {
  if (command.fleet_history) return state_->fleet_programs.Run(std::move(command), std::move(done));
  return state_->programs.Run(command, std::move(done));
}

}  // namespace sharder
