#include "sharder/yaml/suggest.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

// Case and separators are the commonest slips, so they cost nothing.
std::string LettersOf(absl::string_view word) {
  std::string letters = absl::AsciiStrToLower(word.substr(0, 256));
  std::erase_if(letters, [](char c) { return c == '-' || c == '_'; });
  return letters;
}

size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (c == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string Nearest(absl::string_view word, const std::vector<std::string>& candidates) {
  const std::string typed = LettersOf(word);
  std::string nearest;
  size_t least = std::string::npos;
  for (const std::string& candidate : candidates) {
    const std::string known = LettersOf(candidate);
    const size_t distance = EditDistance(typed, known);
    const bool overlaps = std::min(typed.size(), known.size()) >= 4 &&
                          (absl::StrContains(known, typed) || absl::StrContains(typed, known));
    if (distance < least && (overlaps || distance <= std::max<size_t>(2, known.size() / 3))) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string Suggestion(absl::string_view word, const std::vector<std::string>& candidates) {
  constexpr size_t kMostListed = 12;
  if (candidates.empty()) return "there is none to choose from";
  if (const std::string nearest = Nearest(word, candidates); !nearest.empty()) {
    return absl::StrCat("did you mean ", Quoted(nearest), "?");
  }
  std::string list = "use one of ";
  for (size_t i = 0; i < std::min(candidates.size(), kMostListed); ++i) {
    absl::StrAppend(&list, i == 0 ? "" : ", ", Quoted(candidates[i]));
  }
  return candidates.size() > kMostListed ? list + ", ..." : list;
}

}  // namespace sharder
