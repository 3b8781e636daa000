// The process's one I/O context. It is cpprestsdk's own, but its pool has no threads: the event
// loop runs it. So no request, reply or cancellation ever crosses from one thread to another.
#pragma once

#include "sharder/base/instant.h"

namespace boost::asio {
class io_context;
}  // namespace boost::asio

namespace sharder {

boost::asio::io_context& Reactor();

// Runs the continuations of cpprestsdk's tasks, until none is left. They do not go through the
// reactor, where each would cost a poll.
void RunContinuations();

Instant MonotonicNow();

}  // namespace sharder
