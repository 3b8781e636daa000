#include "sharder/runtime/tls_records.h"

#include <openssl/bio.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "sharder/runtime/reactor.h"

namespace sharder {
namespace {

// Asio has a buffer of 17 KiB for each direction, and gives the pair as much again. A longer record
// passes in pieces.
constexpr int kPairBufferBytes = 4096;

// The hook sees the BIOs of gRPC's threads too.
thread_local BIO** caught_socket_end = nullptr;
thread_local int bios_until_socket_end = 0;

std::vector<SSL*> waiting_for_a_record;  // Holds a reference to each.

struct GateBio {
  SSL* ssl;
  RecordGate& gate;
  std::string held;
};

GateBio& GateOf(BIO* bio) { return *static_cast<GateBio*>(BIO_get_data(bio)); }

int ReadThroughGate(BIO* bio, char* data, int size) {
  GateBio& self = GateOf(bio);
  BIO_clear_retry_flags(bio);
  if (self.gate.read_allowance == 0) return -1;
  const int read = BIO_read(BIO_next(bio), data, size);
  BIO_copy_next_retry(bio);
  if (read > 0) {
    self.gate.read_allowance -= std::min<size_t>(read, self.gate.read_allowance);
  } else if (waiting_for_a_record.empty() || waiting_for_a_record.back() != self.ssl) {
    SSL_up_ref(self.ssl);
    waiting_for_a_record.push_back(self.ssl);
  }
  return read;
}

int WriteThroughGate(BIO* bio, const char* data, int size) {
  GateBio& self = GateOf(bio);
  BIO_clear_retry_flags(bio);
  if (MonotonicNow() >= self.gate.send_until) return -1;
  if (SSL_is_init_finished(self.ssl) == 1 && std::exchange(self.gate.hold_next, false)) {
    self.held.append(data, size);
    return size;
  }
  while (!self.held.empty()) {
    const int written =
        BIO_write(BIO_next(bio), self.held.data(), static_cast<int>(self.held.size()));
    BIO_copy_next_retry(bio);
    if (written <= 0) return written;
    self.held = self.held.substr(written);
  }
  const int written = BIO_write(BIO_next(bio), data, size);
  BIO_clear_retry_flags(bio);
  BIO_copy_next_retry(bio);
  return written;
}

const BIO_METHOD* GateMethod() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* gate = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_FILTER, "gate");
    BIO_meth_set_read(gate, ReadThroughGate);
    BIO_meth_set_write(gate, WriteThroughGate);
    BIO_meth_set_ctrl(gate, [](BIO* bio, int command, long number, void* pointer) {
      return BIO_ctrl(BIO_next(bio), command, number, pointer);
    });
    BIO_meth_set_destroy(gate, [](BIO* bio) {
      delete &GateOf(bio);
      return 1;
    });
    return gate;
  }();
  return method;
}

void OnNewBio(void* bio, void* /*data*/, CRYPTO_EX_DATA* /*slots*/, int /*index*/, long /*unused*/,
              void* /*unused*/) {
  if (bios_until_socket_end > 0 && --bios_until_socket_end == 0) {
    *caught_socket_end = static_cast<BIO*>(bio);
  }
}

}  // namespace

void CatchSocketEnd(BIO*& socket_end) {
  [[maybe_unused]] static const int hook =
      BIO_get_ex_new_index(0, nullptr, OnNewBio, nullptr, nullptr);
  caught_socket_end = &socket_end;
  bios_until_socket_end = 2;
}

bool InstallGate(SSL* ssl, BIO* socket_end, RecordGate& gate) {
  BIO* our_end = SSL_get_rbio(ssl);
  BIO* filter = BIO_new(GateMethod());
  if (filter == nullptr) return false;
  BIO_set_data(filter, new GateBio{ssl, gate});
  BIO_set_init(filter, 1);
  BIO_up_ref(our_end);
  BIO_push(filter, our_end);
  SSL_set_bio(ssl, filter, filter);

  return BIO_destroy_bio_pair(our_end) == 1 &&
         BIO_set_write_buf_size(our_end, kPairBufferBytes) == 1 &&
         BIO_set_write_buf_size(socket_end, kPairBufferBytes) == 1 &&
         BIO_make_bio_pair(our_end, socket_end) == 1;
}

void FreeWaitingBuffers() {
  for (SSL* ssl : waiting_for_a_record) {
    // Only between records: before 3.0.14, OpenSSL would also free one that is half read.
    if (absl::string_view(SSL_rstate_string(ssl)) == "RH" && SSL_pending(ssl) == 0) {
      SSL_free_buffers(ssl);
    }
    SSL_free(ssl);
  }
  waiting_for_a_record.clear();
}

}  // namespace sharder
