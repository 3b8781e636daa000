#include "sharder/net/socket_ref.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

namespace sharder {
namespace {

ino_t SocketInode(int fd) {
  struct stat status {};
  return fd >= 0 && fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

template <typename T>
void SetSocketOption(int fd, int level, int name, T value) {
  setsockopt(fd, level, name, &value, sizeof(value));
}

}  // namespace

SocketRef::SocketRef(int fd, bool impatient) : fd_(fd), inode_(SocketInode(fd)) {
  // Keeps a quiet watch alive in load balancers, and finds a vanished peer within a minute.
  SetSocketOption(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetSocketOption(fd, IPPROTO_TCP, TCP_KEEPIDLE, 30);
  SetSocketOption(fd, IPPROTO_TCP, TCP_KEEPINTVL, 5);
  SetSocketOption(fd, IPPROTO_TCP, TCP_KEEPCNT, 3);
  // Or else the kernel would go on sending a request for minutes after we have closed or died.
  SetSocketOption(fd, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
  if (impatient) SetSocketOption(fd, IPPROTO_TCP, TCP_SYNCNT, 1);
}

bool SocketRef::IsOpen() const { return inode_ != 0 && SocketInode(fd_) == inode_; }

bool SocketRef::IsQuiet() const {
  char byte = 0;
  return IsOpen() && recv(fd_, &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

uint64_t SocketRef::BytesRead() const {
  tcp_info info{};
  socklen_t size = sizeof(info);
  int unread = 0;
  if (!IsOpen() || getsockopt(fd_, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 ||
      ioctl(fd_, FIONREAD, &unread) != 0) {
    return 0;
  }
  return info.tcpi_bytes_received - std::min<uint64_t>(info.tcpi_bytes_received, unread);
}

void SocketRef::GiveUpAfter(absl::Duration time) const {
  // A longer time would take the place of the keep-alive probes' own.
  const int64_t millis = std::clamp<int64_t>(absl::ToInt64Milliseconds(time), 1, 45'000);
  if (IsOpen()) SetSocketOption(fd_, IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(millis));
}

bool SocketRef::Abort() const { return !IsOpen() || shutdown(fd_, SHUT_RDWR) == 0; }

}  // namespace sharder
