// Undoes what editors, shells and mail do to text.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace sharder {

// UTF-8 or UTF-16, with or without a byte order mark, to UTF-8 with LF line ends.
absl::StatusOr<std::string> DecodeText(absl::string_view bytes);

// Skips white space anywhere, and needs no padding.
std::optional<std::string> DecodeBase64(absl::string_view text);

// Whether `text` is free of control characters, and so cannot break out of a header or a line.
bool IsOneLine(absl::string_view text);

}  // namespace sharder
