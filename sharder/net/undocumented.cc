#include "sharder/net/undocumented.h"

#include <cpprest/version.h>
#include <openssl/err.h>
#include <pplx/threadpool.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include <boost/asio/ssl.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

static_assert(CPPREST_VERSION >= 201018 && CPPREST_VERSION <= 201019,
              "sharder needs cpprestsdk 2.10.18 or 2.10.19. To accept another version, check "
              "sharder/net/undocumented.h against its source and run http_conformance_test.");

namespace sharder::undocumented {
namespace {

// The library reads on only when a write has finished, so nothing piles up ahead of the loop.
class SinkBuffer final : public concurrency::streams::details::streambuf_state_manager<uint8_t> {
 public:
  using Consumer = std::function<void(const char* data, size_t size)>;

  explicit SinkBuffer(Consumer consume)
      : streambuf_state_manager(std::ios_base::out), consume_(std::move(consume)) {}

  pplx::task<size_t> putn_nocopy(const uint8_t* data, size_t size) override {
    return _putn(data, size);
  }

 private:
  pplx::task<size_t> _putn(const uint8_t* data, size_t size) override {
    try {
      consume_(reinterpret_cast<const char*>(data), size);
      return pplx::task_from_result(size);
    } catch (...) {
      return pplx::task_from_exception<size_t>(std::current_exception());
    }
  }

  // The rest of the interface, which a reply's body never uses.
  static pplx::task<int_type> End() { return pplx::task_from_result(traits::eof()); }
  bool can_seek() const override { return false; }
  bool has_size() const override { return false; }
  size_t buffer_size(std::ios_base::openmode) const override { return 0; }
  void set_buffer_size(size_t, std::ios_base::openmode) override {}
  size_t in_avail() const override { return 0; }
  pos_type getpos(std::ios_base::openmode) const override { return traits::eof(); }
  pos_type seekpos(pos_type, std::ios_base::openmode) override { return traits::eof(); }
  pos_type seekoff(off_type, std::ios_base::seekdir, std::ios_base::openmode) override {
    return traits::eof();
  }
  bool acquire(uint8_t*&, size_t&) override { return false; }
  void release(uint8_t*, size_t) override {}
  pplx::task<int_type> _putc(uint8_t) override { return End(); }
  pplx::task<int_type> _bumpc() override { return End(); }
  pplx::task<int_type> _getc() override { return End(); }
  pplx::task<int_type> _nextc() override { return End(); }
  pplx::task<int_type> _ungetc() override { return End(); }
  int_type _sbumpc() override { return traits::eof(); }
  int_type _sgetc() override { return traits::eof(); }
  pplx::task<size_t> _getn(uint8_t*, size_t) override { return pplx::task_from_result<size_t>(0); }
  size_t _scopy(uint8_t*, size_t) override { return 0; }
  pplx::task<bool> _sync() override { return pplx::task_from_result(true); }
  uint8_t* _alloc(size_t) override { return nullptr; }
  void _commit(size_t) override {}

  Consumer consume_;
};

}  // namespace

boost::asio::io_context& TakeOverThreadPool() {
  crossplat::threadpool::initialize_with_threads(0);  // Throws if the pool is running already.
  return crossplat::threadpool::shared_instance().service();
}

void BeforeEachAttempt(web::http::client::http_client_config& config, const bool& has_tls,
                       std::function<void(boost::asio::ip::tcp::socket&)> callback) {
  config.set_nativehandle_options([&has_tls, callback = std::move(callback)](void* handle) {
    using Socket = boost::asio::ip::tcp::socket;
    callback(has_tls ? static_cast<boost::asio::ssl::stream<Socket&>*>(handle)->next_layer()
                     : *static_cast<Socket*>(handle));
  });
}

void OnUpload(web::http::http_request& message, std::function<void(size_t written)> callback) {
  message.set_progress_handler([callback = std::move(callback)](auto direction, auto bytes) {
    if (direction == web::http::message_direction::upload) callback(bytes);
  });
}

web::uri UrlOfAddress(bool tls, const std::string& address, int port) {
  // It would pass the brackets around an IPv6 address on to getaddrinfo.
  return {absl::StrCat(tls ? "https://" : "http://", address, ":", port)};
}

void AddHeaderLine(web::http::http_headers& headers, const std::string& name,
                   const std::string& value) {
  std::string& values = headers[name];
  absl::StrAppend(&values, values.empty() ? "" : absl::StrCat("\r\n", name, ":"), value);
}

concurrency::streams::ostream BodySink(std::function<void(const char* data, size_t size)> consume) {
  return concurrency::streams::streambuf<uint8_t>(std::make_shared<SinkBuffer>(std::move(consume)));
}

// The number is an errno, one of Asio's or one of OpenSSL's, and nothing says which.
std::string Explain(const web::http::http_exception& error) {
  absl::string_view step = error.what();
  const int code = error.error_code().value();
  if (absl::ConsumePrefix(&step, "Expected a 200 response from proxy, received: ")) {
    return absl::StrCat("the proxy refused to connect, with status ", step);
  }
  if (absl::StartsWith(step, "Failed to connect")) {
    return code == EHOSTUNREACH ? "connection refused, or no route to the host"
                                : std::generic_category().message(code);
  }
  if (absl::StartsWith(step, "Invalid")) return "the reply is not valid HTTP";
  if (const auto packed = static_cast<unsigned int>(code); ERR_GET_LIB(packed) == ERR_LIB_SSL) {
    if (ERR_GET_REASON(packed) == SSL_R_WRONG_VERSION_NUMBER) {
      return "the server does not speak TLS; check the URL's scheme and port";
    }
    return absl::StrCat("TLS failed: ", ERR_reason_error_string(packed));
  }
  const absl::string_view when =
      absl::StrContains(step, "handshake") ? " in the TLS handshake" : "";
  return code == ETIMEDOUT ? absl::StrCat("the connection timed out", when)
                           : absl::StrCat(kClosedByServer, when);
}

}  // namespace sharder::undocumented
