// Cuts the bytes of a watch into events: lines of JSON, or protobuf with a length in front.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sharder/kube/wire/codec.h"

namespace sharder {

// The server accepts objects of up to 3 MiB, and etcd by default half of that.
inline constexpr size_t kMaxEventBytes = size_t{16} << 20;

// Copies only an event that arrives in pieces, and holds no memory between events.
class Framer {
 public:
  // Takes the next event off the front of `data`; it is valid until the next call. Call again until
  // the result is empty, which means that all of `data` was taken. Fails past kMaxEventBytes.
  absl::StatusOr<std::optional<absl::string_view>> Next(absl::string_view& data);

  // Known from the stream's first byte.
  Encoding encoding() const { return encoding_.value_or(Encoding::kJson); }
  bool in_mid_event() const { return !buffer_.empty() && !buffer_delivered_; }

 private:
  absl::StatusOr<std::optional<absl::string_view>> NextLine(absl::string_view& data);
  absl::StatusOr<std::optional<absl::string_view>> NextMessage(absl::string_view& data);
  // Moves bytes from `data` until the buffer has `size`, and says whether it has.
  bool FillTo(size_t size, absl::string_view& data);

  std::optional<Encoding> encoding_;
  std::string buffer_;
  bool buffer_delivered_ = false;
};

}  // namespace sharder
