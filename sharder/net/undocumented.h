// All that the client relies on in cpprestsdk beyond its documentation, each with its reason. It
// was read in the source of the versions that undocumented.cc accepts; another fails the build.
#pragma once

#include <cpprest/http_client.h>

#include <functional>
#include <string>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

namespace sharder::undocumented {

// Gives the library's pool no thread, and returns its context for the caller to run. Cancelling a
// request races with its I/O on any other thread. For one call, before the first request.
boost::asio::io_context& TakeOverThreadPool();

// Calls back before each attempt at a request, which an exception prevents. The library makes a
// second attempt in silence when a server hangs up, and so would send a write twice. `has_tls` says
// whether its callback for a TLS context has been called yet. Behind a proxy that comes later, and
// a second call means that the library is opening another connection.
void BeforeEachAttempt(web::http::client::http_client_config& config, const bool& has_tls,
                       std::function<void(boost::asio::ip::tcp::socket&)> callback);

// Calls back once the headers of `message` are written, and after each piece of its body, with how
// much of the body has been written. Until the first call the server has no whole request, which
// makes another attempt safe.
void OnUpload(web::http::http_request& message, std::function<void(size_t written)> callback);

// A URL with which the library connects to this IP address. It can reach no IPv6 address in the
// form that the standard prescribes.
web::uri UrlOfAddress(bool tls, const std::string& address, int port);

// The library would join a repeated header with commas, and the API server would take
// Impersonate-Group "a, b" for one group. Neither text may hold a line break.
void AddHeaderLine(web::http::http_headers& headers, const std::string& name,
                   const std::string& value);

// A stream that keeps nothing: it passes on each piece of a body as it is written, where the
// library's own streams grow without bound. `consume` may throw to end the request. The library
// takes `size` from the server unchecked, even if it is negative, so check it before reading.
concurrency::streams::ostream BodySink(std::function<void(const char* data, size_t size)> consume);

// The cause of a failure, in an operator's words. Only the library's text tells which step failed.
std::string Explain(const web::http::http_exception& error);

inline constexpr const char* kClosedByServer = "the server closed the connection";

}  // namespace sharder::undocumented
