#include "sharder/net/reactor.h"

#include <pplx/pplxtasks.h>

#include <ctime>
#include <deque>
#include <memory>
#include <utility>

#include "sharder/net/connection.h"
#include "sharder/net/gate.h"
#include "sharder/net/undocumented.h"

namespace sharder {
namespace {

// Runs the continuations of cpprestsdk's tasks. In the reactor, each would cost a poll.
class ContinuationQueue final : public pplx::scheduler_interface {
 public:
  void schedule(pplx::TaskProc_t function, void* argument) override {
    queue_.emplace_back(function, argument);
  }

  void Drain() {
    while (!queue_.empty()) {
      const auto [function, argument] = queue_.front();
      queue_.pop_front();
      function(argument);
    }
  }

 private:
  std::deque<std::pair<pplx::TaskProc_t, void*>> queue_;
};

struct Scheduling {
  Scheduling() { pplx::set_ambient_scheduler(continuations); }

  std::shared_ptr<ContinuationQueue> continuations = std::make_shared<ContinuationQueue>();
  boost::asio::io_context& reactor = undocumented::TakeOverThreadPool();
};

Scheduling& TheScheduling() {
  static Scheduling scheduling;
  return scheduling;
}

}  // namespace

boost::asio::io_context& Reactor() { return TheScheduling().reactor; }

void BetweenHandlers() {
  TheScheduling().continuations->Drain();
  Gate::CheckSockets();
}

void DrainReactor() {
  const Instant give_up = MonotonicNow() + absl::Seconds(1);
  do {
    BetweenHandlers();
  } while ((Reactor().poll_one() > 0 || Connection::OpenCount() > 0) && MonotonicNow() < give_up);
}

Instant MonotonicNow() {
  // Unlike CLOCK_MONOTONIC, this clock runs while the machine is suspended, and so do Leases.
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return Instant() + absl::DurationFromTimespec(now);
}

}  // namespace sharder
