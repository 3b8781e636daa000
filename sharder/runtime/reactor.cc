#include "sharder/runtime/reactor.h"

#include <pplx/pplxtasks.h>
#include <pplx/threadpool.h>

#include <ctime>
#include <deque>
#include <memory>
#include <utility>

namespace sharder {
namespace {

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

ContinuationQueue& Continuations() {
  static ContinuationQueue& queue = []() -> ContinuationQueue& {
    auto scheduler = std::make_shared<ContinuationQueue>();
    pplx::set_ambient_scheduler(scheduler);
    crossplat::threadpool::initialize_with_threads(0);
    return *scheduler;
  }();
  return queue;
}

}  // namespace

boost::asio::io_context& Reactor() {
  Continuations();  // Before the pool is first used, or it starts 40 threads.
  return crossplat::threadpool::shared_instance().service();
}

void RunContinuations() { Continuations().Drain(); }

Instant MonotonicNow() {
  // Unlike CLOCK_MONOTONIC, this clock runs while the machine is suspended, and so do Leases.
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return Instant() + absl::DurationFromTimespec(now);
}

}  // namespace sharder
