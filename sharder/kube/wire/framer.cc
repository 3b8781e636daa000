#include "sharder/kube/wire/framer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace sharder {
namespace {

constexpr size_t kLengthBytes = 4;

size_t BigEndianLength(absl::string_view bytes) {
  size_t length = 0;
  for (const char byte : bytes.substr(0, kLengthBytes)) {
    length = length << 8 | static_cast<unsigned char>(byte);
  }
  return length;
}

absl::string_view TakePrefix(absl::string_view& data, size_t size) {
  const absl::string_view prefix = data.substr(0, size);
  data.remove_prefix(prefix.size());
  return prefix;
}

absl::Status EventTooLarge() {
  return absl::ResourceExhaustedError(
      absl::StrCat("a watch event is larger than ", kMaxEventBytes >> 20, " MiB"));
}

}  // namespace

absl::StatusOr<std::optional<absl::string_view>> Framer::Next(absl::string_view& data) {
  if (std::exchange(buffer_delivered_, false)) std::string().swap(buffer_);
  if (data.empty()) return std::nullopt;
  // Text cannot start with a byte below the tab, and a length within the limit always does.
  if (!encoding_) {
    encoding_ = static_cast<unsigned char>(data[0]) < '\t' ? Encoding::kProtobuf : Encoding::kJson;
  }
  return encoding_ == Encoding::kProtobuf ? NextMessage(data) : NextLine(data);
}

absl::StatusOr<std::optional<absl::string_view>> Framer::NextLine(absl::string_view& data) {
  // Proxies send blank lines to keep a connection open.
  if (buffer_.empty()) data = absl::StripLeadingAsciiWhitespace(data);
  const size_t length = std::min(data.find('\n'), data.size());
  if (buffer_.size() + length > kMaxEventBytes) return EventTooLarge();
  const bool complete = length < data.size();
  if (complete && buffer_.empty()) return TakePrefix(data, length);
  FillTo(buffer_.size() + length, data);
  if (!complete) return std::nullopt;
  buffer_delivered_ = true;
  return absl::string_view(buffer_);
}

absl::StatusOr<std::optional<absl::string_view>> Framer::NextMessage(absl::string_view& data) {
  const bool in_place = buffer_.empty() && data.size() >= kLengthBytes;
  if (!in_place && !FillTo(kLengthBytes, data)) return std::nullopt;
  const size_t length = BigEndianLength(in_place ? data : buffer_);
  if (length > kMaxEventBytes) return EventTooLarge();
  const size_t size = kLengthBytes + length;
  if (in_place && data.size() >= size) return TakePrefix(data, size).substr(kLengthBytes);
  if (!FillTo(size, data)) return std::nullopt;
  buffer_delivered_ = true;
  return absl::string_view(buffer_).substr(kLengthBytes);
}

bool Framer::FillTo(size_t size, absl::string_view& data) {
  if (buffer_.size() < size) absl::StrAppend(&buffer_, TakePrefix(data, size - buffer_.size()));
  return buffer_.size() >= size;
}

}  // namespace sharder
