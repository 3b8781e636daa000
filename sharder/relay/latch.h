// Lets a coroutine wait for a function that returns a Handle and calls back once.
#pragma once

#include <optional>
#include <utility>

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "sharder/base/handle.h"
#include "sharder/net/reactor.h"
#include "sharder/relay/socket.h"

namespace sharder {

class Latch {
 public:
  // `start` takes the callback, and must outlive the Task.
  template <typename Result, typename Start>
  Task<Result> Await(const Start& start) {
    std::optional<Result> result;
    operation_ = start([this, &result](Result outcome) {
      result = std::move(outcome);
      timer_.cancel();
    });
    boost::system::error_code cancelled;
    co_await timer_.async_wait(redirect_error(boost::asio::use_awaitable, cancelled));
    operation_.reset();
    if (aborted_ || !result) throw Aborted();
    co_return *std::move(result);
  }

  void Abort() {
    aborted_ = true;
    operation_.reset();
    timer_.cancel();
  }

 private:
  boost::asio::steady_timer timer_{Reactor(), boost::asio::steady_timer::time_point::max()};
  Handle operation_;
  bool aborted_ = false;
};

}  // namespace sharder
