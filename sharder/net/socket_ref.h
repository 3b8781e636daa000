// A socket that cpprestsdk owns, and may close at any time without telling us.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "absl/time/time.h"

namespace sharder {

class SocketRef {
 public:
  SocketRef() = default;
  // Turns on keep-alive probes. With `impatient`, connecting gives up after about 3 s.
  SocketRef(int fd, bool impatient);

  // False once it was closed, even if its number has been given to another socket.
  bool IsOpen() const;
  // Open, and the peer has neither sent anything that is unread nor hung up.
  bool IsQuiet() const;
  // In all, by its owner. Zero once it is closed.
  uint64_t BytesRead() const;

  // Has the kernel end the connection by itself, if what we write now is not taken within `time`.
  void GiveUpAfter(absl::Duration time) const;
  // Ends the I/O under way. What the kernel has not yet delivered is dropped when the socket is
  // closed. False for a socket that is not connected or connecting, which ignores this.
  bool Abort() const;

 private:
  int fd_ = -1;
  ino_t inode_ = 0;
};

}  // namespace sharder
