// The process's one I/O context. The event loop runs it, and with it all of the HTTP client's work,
// so no request, reply or cancellation ever crosses from one thread to another.
#pragma once

#include "sharder/base/instant.h"

namespace boost::asio {
class io_context;
}  // namespace boost::asio

namespace sharder {

boost::asio::io_context& Reactor();

// Does the HTTP client's work that waits for no I/O. Whoever runs the reactor calls this between
// any two of its handlers, and after callbacks of their own.
void BetweenHandlers();

// Runs the reactor until the requests that were cancelled are freed. None waits for the network.
void DrainReactor();

Instant MonotonicNow();

}  // namespace sharder
