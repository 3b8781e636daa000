#include "sharder/net/gate.h"

#include <openssl/bio.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <set>
#include <utility>

#include "sharder/net/reactor.h"

namespace sharder {
namespace {

// A handler reads 64 KiB at most, and counting takes system calls.
constexpr size_t kHandlersPerCount = 64;

// The gates that TLS has not taken over, by deadline.
std::set<std::pair<Instant, Gate*>> in_the_clear;

}  // namespace

Gate::~Gate() { in_the_clear.erase({deadline_, this}); }

void Gate::SendUntil(Instant deadline) {
  in_the_clear.erase({deadline_, this});
  deadline_ = deadline;
  if (!tls_) in_the_clear.emplace(deadline_, this);
}

void Gate::AllowReading(size_t bytes) {
  allowance_ = bytes;
  counted_.reset();
}

bool Gate::MaySend() const {
  const absl::Duration left = deadline_ - MonotonicNow();
  if (left > absl::ZeroDuration()) {
    socket_.GiveUpAfter(left);
    return true;
  }
  socket_.Abort();
  return false;
}

void Gate::GuardTls(const SSL* ssl) {
  tls_ = true;
  in_the_clear.erase({deadline_, this});
  // Until the handshake has begun, an SSL reads and writes through one BIO.
  BIO_set_callback_arg(SSL_get_rbio(ssl), reinterpret_cast<char*>(this));
  BIO_set_callback_ex(SSL_get_rbio(ssl), OnTlsIo);
}

// OpenSSL calls this before and after each operation on the BIO. See BIO_set_callback(3).
long Gate::OnTlsIo(BIO* bio, int operation, const char* /*data*/, size_t /*size*/, int /*unused*/,
                   long /*unused*/, int result, size_t* transferred) {
  auto* gate = reinterpret_cast<Gate*>(BIO_get_callback_arg(bio));
  if ((operation == BIO_CB_WRITE && !gate->MaySend()) ||
      (operation == BIO_CB_READ && gate->flooded())) {
    BIO_clear_retry_flags(bio);
    return -1;
  }
  if (operation == (BIO_CB_READ | BIO_CB_RETURN) && result > 0) gate->Spend(*transferred);
  return result;
}

void Gate::CheckSockets() {
  if (in_the_clear.empty()) return;
  const Instant now = MonotonicNow();
  for (auto it = in_the_clear.begin(); it != in_the_clear.end() && it->first <= now;) {
    it = it->second->socket_.Abort() ? in_the_clear.erase(it) : std::next(it);
  }

  // Waiting longer with more sockets keeps the cost for each handler constant.
  static size_t handlers = 0;
  if (++handlers < kHandlersPerCount + in_the_clear.size()) return;
  handlers = 0;
  for (const auto& [deadline, gate] : in_the_clear) gate->CountSocketReads();
}

void Gate::CountSocketReads() {
  const uint64_t read = std::max(socket_.BytesRead(), counted_.value_or(0));
  Spend(read - counted_.value_or(read));
  counted_ = read;
  if (flooded()) socket_.Abort();
}

void Gate::Spend(uint64_t bytes) { allowance_ -= std::min<uint64_t>(bytes, allowance_); }

}  // namespace sharder
