#include "sharder/api/names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace sharder {
namespace {

bool IsLowerWord(absl::string_view text) {
  if (text.empty() || text.front() == '-' || text.back() == '-') return false;
  return std::all_of(text.begin(), text.end(), [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '-';
  });
}

}  // namespace

bool IsLabelKey(absl::string_view text) {
  if (const size_t slash = text.find('/'); slash != absl::string_view::npos) {
    if (!IsDnsSubdomain(text.substr(0, slash))) return false;
    text.remove_prefix(slash + 1);
  }
  return !text.empty() && IsLabelValue(text);
}

bool IsLabelValue(absl::string_view text) {
  if (text.empty()) return true;
  if (text.size() > 63 || !absl::ascii_isalnum(text.front()) || !absl::ascii_isalnum(text.back())) {
    return false;
  }
  return std::all_of(text.begin(), text.end(), [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  });
}

bool IsDnsLabel(absl::string_view text) { return text.size() <= 63 && IsLowerWord(text); }

bool IsDnsSubdomain(absl::string_view text) {
  if (text.size() > 253) return false;
  const std::vector<absl::string_view> words = absl::StrSplit(text, '.');
  return std::all_of(words.begin(), words.end(), IsLowerWord);
}

bool IsPathSegment(absl::string_view text) {
  return !text.empty() && text != "." && text != ".." &&
         text.find_first_of("/%") == absl::string_view::npos;
}

}  // namespace sharder
