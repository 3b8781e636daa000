// Edits JSON as text, so that all else stays byte for byte. A parser would rewrite numbers and
// escapes. Nothing is validated: what is not JSON has no parts, and is for its receiver to refuse.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace sharder {

// Where a text stands after each of its bytes.
struct JsonNesting {
  void Take(char c) {
    if (escaped) {
      escaped = false;
    } else if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      escaped = c == '\\';
    } else {
      depth += static_cast<int>(c == '{' || c == '[') - static_cast<int>(c == '}' || c == ']');
    }
  }

  int depth = 0;
  bool in_string = false;
  bool escaped = false;
};

// A member of an object, or an element of an array. The views are into the container.
struct JsonPart {
  std::string key;
  absl::string_view value;
  absl::string_view whole;  // From the key to the end of the value.
};

std::vector<JsonPart> JsonParts(absl::string_view container);
// Empty if there is none. As for the API server, the last of several counts.
absl::string_view JsonMember(absl::string_view object, absl::string_view key);
// What a string stands for; empty for any other value.
std::string JsonString(absl::string_view value);

// `text`, with `part` of it, which is a view into it, replaced.
std::string Spliced(absl::string_view text, absl::string_view part, absl::string_view replacement);
// Replaces or adds a member. What is no object, such as null, counts as an empty one.
std::string WithJsonMember(absl::string_view object, absl::string_view key,
                           absl::string_view value);
std::string WithoutJsonMembers(absl::string_view object,
                               const std::function<bool(const JsonPart&)>& unwanted);

}  // namespace sharder
