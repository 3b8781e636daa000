// Keeps users' text text: in URLs, in messages and on terminals.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace sharder {

// Percent-encodes all but unreserved characters, for a path segment or a query value.
std::string UrlEscape(absl::string_view text);

// The reverse. Empty if a percent sign is not followed by two hexadecimal digits.
std::optional<std::string> UrlUnescape(absl::string_view text);

// Escapes control characters and invalid UTF-8, so that the result is one harmless line.
std::string Printable(absl::string_view text);

// Printable, in double quotes, and cut if it is longer than any Kubernetes name.
std::string Quoted(absl::string_view text);

// At most `max_bytes` (3 or more) long. What is cut, at a character's boundary, ends in "...".
std::string Truncated(absl::string_view text, size_t max_bytes);

// "1 object", "2 objects".
std::string CountOf(int64_t count, absl::string_view noun);

// Stands for a text in memory. Unlike absl::Hash it is the same in each run, as the simulation
// needs. It is not for storing, as another build may differ.
uint64_t Fingerprint(absl::string_view text);

// `status`, with "context: " before its message.
absl::Status Within(absl::string_view context, const absl::Status& status);

// RFC 3339 in UTC, as Kubernetes' Time and MicroTime are written.
std::string FormatTimestamp(absl::Time time);
std::string FormatMicroTimestamp(absl::Time time);
std::optional<absl::Time> ParseTimestamp(absl::string_view text);

}  // namespace sharder
