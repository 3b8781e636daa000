// A cpprestsdk stream that keeps nothing: it passes on each piece of a body as it is written.
#pragma once

#include <cpprest/astreambuf.h>

#include <cstdint>
#include <functional>
#include <utility>

namespace sharder {

// The library reads on only when a write has finished, so nothing piles up ahead of the loop.
class BodySink final : public concurrency::streams::details::streambuf_state_manager<uint8_t> {
 public:
  // May throw to end the request. `size` comes from the server, unchecked.
  using Consumer = std::function<void(const char* data, size_t size)>;

  explicit BodySink(Consumer consume)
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

}  // namespace sharder
