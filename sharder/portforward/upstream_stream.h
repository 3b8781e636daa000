// Gives a connection to the API server the form of a stream that Beast can read and write.
#pragma once

#include <exception>
#include <memory>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/core/bind_handler.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/role.hpp>

#include "sharder/relay/upstream.h"

namespace sharder {

// The names are those of Beast's AsyncStream and of its customisation points.
class UpstreamStream {
 public:
  using executor_type = boost::asio::io_context::executor_type;

  explicit UpstreamStream(std::shared_ptr<Upstream> upstream) : upstream_(std::move(upstream)) {}

  executor_type get_executor() const { return Reactor().get_executor(); }

  template <typename Buffers, typename Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    Spawn(Fill(upstream_), std::forward<Handler>(handler), [upstream = upstream_, buffers] {
      std::string& input = upstream->socket().input;
      const size_t size = boost::asio::buffer_copy(buffers, boost::asio::buffer(input));
      input.erase(0, size);
      return size;
    });
  }

  template <typename Buffers, typename Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    Spawn(Send(upstream_, boost::beast::buffers_to_string(buffers)), std::forward<Handler>(handler),
          [size = boost::asio::buffer_size(buffers)] { return size; });
  }

  friend void beast_close_socket(UpstreamStream& stream) { stream.upstream_->Abort(); }

  template <typename Handler>
  friend void async_teardown(boost::beast::role_type /*role*/, UpstreamStream& stream,
                             Handler&& handler) {
    stream.upstream_->Abort();
    boost::asio::post(Reactor(), boost::beast::bind_front_handler(std::forward<Handler>(handler),
                                                                  boost::system::error_code()));
  }

 private:
  static Task<> Fill(std::shared_ptr<Upstream> upstream) {
    if (!upstream->socket().input.empty()) co_return;
    const bool open = co_await upstream->socket().Read();
    if (!open) throw Aborted();
  }

  static Task<> Send(std::shared_ptr<Upstream> upstream, std::string bytes) {
    co_await upstream->socket().Write(bytes);
  }

  // `finish` is called if `task` succeeds, and returns the number of bytes.
  template <typename Handler, typename Finish>
  static void Spawn(Task<> task, Handler handler, Finish finish) {
    boost::asio::co_spawn(
        Reactor(), std::move(task),
        [handler = std::move(handler), finish](const std::exception_ptr& failure) mutable {
          if (failure) return handler(make_error_code(boost::asio::error::connection_aborted), 0);
          handler(boost::system::error_code(), finish());
        });
  }

  std::shared_ptr<Upstream> upstream_;
};

}  // namespace sharder
