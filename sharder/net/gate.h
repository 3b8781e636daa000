// Holds one connection to the limits of its request: no byte out after the deadline, and only so
// many in. cpprestsdk has neither limit, so they are kept below it, in OpenSSL or at the socket.
#pragma once

#include <openssl/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "sharder/base/instant.h"
#include "sharder/net/socket_ref.h"

namespace sharder {

class Gate {
 public:
  Gate() = default;
  ~Gate();
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;

  // A timer could not ensure this: after the loop has stood still, a write may get its turn first.
  void SendUntil(Instant deadline);
  // Reading fails once this many further bytes have come.
  void AllowReading(size_t bytes);

  // Asked before each write. Past the deadline it aborts the socket. Before it, it tells the kernel
  // how long it may keep trying, in case we are frozen by then.
  bool MaySend() const;
  bool flooded() const { return allowance_ == 0; }

  // Guards what is sent and read in the clear: plain HTTP, and the opening of a proxy's tunnel.
  void GuardSocket(SocketRef socket) { socket_ = socket; }
  const SocketRef& socket() const { return socket_; }
  // Takes over from that, for good. `ssl` must do no I/O once the gate is gone.
  void GuardTls(const SSL* ssl);

  // Nothing shows us bytes in the clear as they pass, so call this between any two I/O handlers. It
  // aborts each socket that is late or flooded.
  static void CheckSockets();

 private:
  static long OnTlsIo(BIO* bio, int operation, const char* data, size_t size, int, long, int result,
                      size_t* transferred);
  void CountSocketReads();
  void Spend(uint64_t bytes);

  Instant deadline_ = Instant::Future();
  size_t allowance_ = 0;
  bool tls_ = false;
  SocketRef socket_;
  std::optional<uint64_t> counted_;  // The socket's count of bytes, as far as they have been spent.
};

}  // namespace sharder
