// Lets a coroutine wait for a function that returns a Handle and calls back once.
#pragma once

#include <functional>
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
  // The callback to give that function. `result` must live until the wait is over.
  template <typename Result>
  std::function<void(Result)> Into(Result& result) {
    return [this, &result](Result outcome) {
      result = std::move(outcome);
      timer_.cancel();
    };
  }

  Task<> Await(Handle operation) {
    operation_ = std::move(operation);
    boost::system::error_code cancelled;
    co_await timer_.async_wait(redirect_error(boost::asio::use_awaitable, cancelled));
    operation_.reset();
    if (aborted_) throw Aborted();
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
