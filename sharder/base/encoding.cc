#include "sharder/base/encoding.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "rapidjson/encodedstream.h"
#include "rapidjson/memorystream.h"
#include "rapidjson/stringbuffer.h"

namespace sharder {
namespace {

template <typename Encoding>
absl::StatusOr<std::string> FromUtf16(absl::string_view bytes) {
  const absl::Status damaged =
      absl::InvalidArgumentError("is damaged UTF-16 or not text at all; save it as UTF-8");
  if (bytes.size() % 2 != 0) return damaged;
  rapidjson::MemoryStream memory(bytes.data(), bytes.size());
  rapidjson::EncodedInputStream<Encoding, rapidjson::MemoryStream> input(memory);
  rapidjson::StringBuffer output;
  while (input.Peek() != 0) {
    if (!rapidjson::Transcoder<Encoding, rapidjson::UTF8<>>::Transcode(input, output)) {
      return damaged;
    }
  }
  if (memory.Tell() != bytes.size()) return damaged;
  return std::string(output.GetString(), output.GetSize());
}

absl::StatusOr<std::string> ToUtf8(absl::string_view bytes) {
  // With no mark, the first character gives it away: in our formats that is ASCII.
  const bool two = bytes.size() >= 2;
  if (absl::StartsWith(bytes, "\xFF\xFE") || (two && bytes[1] == '\0')) {
    return FromUtf16<rapidjson::UTF16LE<char16_t>>(bytes);
  }
  if (absl::StartsWith(bytes, "\xFE\xFF") || (two && bytes[0] == '\0')) {
    return FromUtf16<rapidjson::UTF16BE<char16_t>>(bytes);
  }
  return std::string(bytes);
}

}  // namespace

absl::StatusOr<std::string> DecodeText(absl::string_view bytes) {
  const auto utf8 = ToUtf8(bytes);
  if (!utf8.ok()) return utf8.status();
  absl::string_view text = *utf8;
  while (absl::ConsumePrefix(&text, "\xEF\xBB\xBF")) {
  }
  absl::ConsumeSuffix(&text, "\x1A");  // The end-of-file mark of `copy` on Windows.
  // A mark at the start of a later line is where two files were joined.
  return absl::StrReplaceAll(text, {{"\r\r\n", "\n"},
                                    {"\r\n\xEF\xBB\xBF", "\n"},
                                    {"\n\xEF\xBB\xBF", "\n"},
                                    {"\r\n", "\n"},
                                    {"\r", "\n"}});
}

std::optional<std::string> DecodeBase64(absl::string_view text) {
  std::string packed(text);
  std::erase_if(packed, [](char c) { return absl::ascii_isspace(c); });
  std::string decoded;
  if (!absl::Base64Unescape(packed, &decoded)) return std::nullopt;
  return decoded;
}

bool IsOneLine(absl::string_view text) {
  return std::none_of(text.begin(), text.end(), [](char c) { return absl::ascii_iscntrl(c); });
}

}  // namespace sharder
