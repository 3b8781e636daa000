#include "sharder/relay/socket.h"

#include <openssl/err.h>
#include <poll.h>

#include <array>

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace sharder {
namespace {

using ErrorCode = boost::system::error_code;

void ThrowIf(const ErrorCode& error) {
  if (error && error != boost::asio::error::would_block) throw std::runtime_error(error.message());
}

}  // namespace

Socket::Socket(Tcp::socket socket) : socket_(std::move(socket)) {
  ErrorCode ignored;  // It may not be open yet.
  socket_.non_blocking(true, ignored);
  socket_.set_option(Tcp::no_delay(true), ignored);
}

Task<> Socket::Connect(Tcp::endpoint peer, bool impatient) {
  Close();
  socket_.open(peer.protocol());
  ref_ = SocketRef(socket_.native_handle(), impatient);
  ErrorCode error;
  co_await socket_.async_connect(peer, redirect_error(boost::asio::use_awaitable, error));
  if (aborted_) throw Aborted();
  ThrowIf(error);
  ref_.GiveUpAfter(absl::Minutes(1));
  socket_.non_blocking(true);
  socket_.set_option(Tcp::no_delay(true));
}

Task<> Socket::Handshake(SSL_CTX* context, Side side) {
  tls_.reset(SSL_new(context));
  if (!tls_ || SSL_set_fd(tls_.get(), socket_.native_handle()) != 1) throw std::bad_alloc();
  SSL_set_mode(tls_.get(), SSL_MODE_RELEASE_BUFFERS);
  SSL_set_options(tls_.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);  // HTTP tells where a message ends.
  while (true) {
    ERR_clear_error();
    const int result = side == Side::kServer ? SSL_accept(tls_.get()) : SSL_connect(tls_.get());
    if (result == 1) co_return;
    co_await WaitForTls(result);
  }
}

Task<bool> Socket::Read() {
  // It holds a whole TLS record, so none is left in OpenSSL while we wait for the socket.
  static std::array<char, 16384> buffer;
  size_t size = 0;
  while (size == 0) {
    co_await Wait(Tcp::socket::wait_read);
    if (!tls_) {
      ErrorCode error;
      size = socket_.read_some(boost::asio::buffer(buffer), error);
      if (error == boost::asio::error::eof) co_return false;
      ThrowIf(error);
      continue;
    }
    ERR_clear_error();
    const int result = SSL_read_ex(tls_.get(), buffer.data(), buffer.size(), &size);
    const int need = SSL_get_error(tls_.get(), result);
    if (need == SSL_ERROR_ZERO_RETURN) co_return false;
    if (need != SSL_ERROR_NONE && need != SSL_ERROR_WANT_READ) co_await WaitForTls(result);
  }
  input.append(buffer.data(), size);
  co_return true;
}

Task<> Socket::Write(absl::string_view bytes) {
  if (aborted_) throw Aborted();
  while (!bytes.empty()) {
    size_t size = 0;
    if (tls_) {
      ERR_clear_error();
      const int result = SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &size);
      if (result != 1) co_await WaitForTls(result);
    } else {
      ErrorCode error;
      size = socket_.write_some(boost::asio::buffer(bytes.data(), bytes.size()), error);
      ThrowIf(error);
      if (error) co_await Wait(Tcp::socket::wait_write);
    }
    bytes.remove_prefix(size);
  }
}

bool Socket::PeerHasLeft() {
  pollfd state{.fd = socket_.native_handle(), .events = POLLRDHUP};
  return poll(&state, 1, 0) > 0;
}

void Socket::Close() {
  tls_.reset();
  ErrorCode ignored;
  socket_.close(ignored);
  ref_ = SocketRef();
  input.clear();
}

void Socket::Abort() {
  aborted_ = true;
  Close();
}

Task<> Socket::Wait(Tcp::socket::wait_type type) {
  ErrorCode error;
  co_await socket_.async_wait(type, redirect_error(boost::asio::use_awaitable, error));
  if (aborted_) throw Aborted();
  ThrowIf(error);
}

Task<> Socket::WaitForTls(int result) {
  const int need = SSL_get_error(tls_.get(), result);
  if (need == SSL_ERROR_WANT_READ) return Wait(Tcp::socket::wait_read);
  if (need == SSL_ERROR_WANT_WRITE) return Wait(Tcp::socket::wait_write);
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  throw std::runtime_error(reason != nullptr ? reason : "the connection was closed");
}

}  // namespace sharder
