// One TCP connection of the relay, with or without TLS, for coroutines.
//
// It drives OpenSSL on the socket itself. Asio's TLS stream keeps buffers of some 100 KiB for each
// connection, and a controller has two connections for each of its watches.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "absl/strings/string_view.h"
#include "sharder/net/socket_ref.h"
#include "sharder/pki/openssl_ptr.h"

namespace sharder {

template <typename T = void>
using Task = boost::asio::awaitable<T>;

// Ends the coroutines of a session that was closed. Nothing outside the session may be touched
// then.
struct Aborted {};

// Each Task throws a std::runtime_error if the connection fails.
class Socket {
 public:
  using Tcp = boost::asio::ip::tcp;
  enum class Side { kClient, kServer };

  explicit Socket(Tcp::socket socket);

  // Closes what was open. `impatient` says that there are other addresses to try.
  Task<> Connect(Tcp::endpoint peer, bool impatient);
  Task<> Handshake(SSL_CTX* context, Side side);
  // Appends to `input`, after others have had their turn. False at the end of the stream.
  Task<bool> Read();
  Task<> Write(absl::string_view bytes);

  // Connected, and the peer has neither sent anything nor hung up.
  bool IsQuiet() const { return input.empty() && ref_.IsQuiet(); }
  bool PeerHasLeft();
  void Close();
  // As Close, and every Task from now on throws Aborted.
  void Abort();

  std::string input;

 private:
  Task<> Wait(Tcp::socket::wait_type type);
  // Waits for what a call of OpenSSL that has returned `result` needs.
  Task<> WaitForTls(int result);

  Tcp::socket socket_;
  SocketRef ref_;
  OpenSslPtr<SSL> tls_;
  bool aborted_ = false;
};

}  // namespace sharder
