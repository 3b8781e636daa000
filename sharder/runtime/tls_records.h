// The way of a client's TLS records between OpenSSL and Asio's socket. It is the only place below
// cpprestsdk where we can hold a write back, bound a read, or save a connection's memory.
#pragma once

#include <openssl/types.h>

#include <cstddef>

#include "sharder/base/instant.h"

namespace sharder {

struct RecordGate {
  // From then on, writes fail. A timer could not ensure that: after the process was frozen, a
  // pending write may get its turn first.
  Instant send_until = Instant::Future();
  // Counts down, and at zero reads fail.
  size_t read_allowance = 0;
  // Keeps the next record until another follows, so that headers and body leave in one packet.
  bool hold_next = false;
};

// Asio joins a new SSL to its socket with a pair of BIOs. Called just before that, this stores the
// socket's end in `socket_end`, to which Asio gives no other access.
void CatchSocketEnd(BIO*& socket_end);

// Puts `gate`, which must outlive `ssl`, between it and that pair, and makes the pair smaller. For
// use before the first byte.
bool InstallGate(SSL* ssl, BIO* socket_end, RecordGate& gate);

// OpenSSL keeps a buffer for a whole record while it waits for one, which a watch nearly always
// does. This frees those buffers. Not for use from inside OpenSSL.
void FreeWaitingBuffers();

}  // namespace sharder
