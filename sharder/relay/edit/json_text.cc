#include "sharder/relay/edit/json_text.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/json.h"

namespace sharder {
namespace {

bool IsEnclosed(absl::string_view text, char open, char close) {
  return text.size() >= 2 && text.front() == open && text.back() == close;
}

const char* EndOf(absl::string_view text) { return text.data() + text.size(); }

absl::string_view Between(const char* begin, const char* end) {
  return {begin, static_cast<size_t>(end - begin)};
}

}  // namespace

std::vector<JsonPart> JsonParts(absl::string_view container) {
  container = absl::StripAsciiWhitespace(container);
  const bool object = IsEnclosed(container, '{', '}');
  if (!object && !IsEnclosed(container, '[', ']')) return {};

  std::vector<JsonPart> parts;
  JsonNesting nesting;
  const char* begin = container.data() + 1;
  const char* colon = nullptr;
  for (const char& c : container.substr(1)) {
    const bool outside = nesting.depth == 0 && !nesting.in_string;
    nesting.Take(c);
    if (!outside) continue;
    if (c == ':' && colon == nullptr) colon = &c;
    if (c != ',' && &c != &container.back()) continue;
    const absl::string_view whole = absl::StripAsciiWhitespace(Between(begin, &c));
    if (object && colon != nullptr) {
      parts.push_back({JsonString(absl::StripAsciiWhitespace(Between(begin, colon))),
                       absl::StripAsciiWhitespace(Between(colon + 1, &c)), whole});
    } else if (!object && !whole.empty()) {
      parts.push_back({"", whole, whole});
    }
    begin = &c + 1;
    colon = nullptr;
  }
  return parts;
}

absl::string_view JsonMember(absl::string_view object, absl::string_view key) {
  absl::string_view value;
  for (const JsonPart& part : JsonParts(object)) {
    if (part.key == key) value = part.value;
  }
  return value;
}

std::string JsonString(absl::string_view value) {
  if (!IsEnclosed(value, '"', '"')) return "";
  if (!absl::StrContains(value, '\\')) return std::string(value.substr(1, value.size() - 2));
  const absl::StatusOr<JsonDocument> parsed = JsonDocument::Parse(std::string(value));
  return parsed.ok() ? parsed->root().string() : "";
}

std::string Spliced(absl::string_view text, absl::string_view part, absl::string_view replacement) {
  return absl::StrCat(Between(text.data(), part.data()), replacement,
                      Between(EndOf(part), EndOf(text)));
}

std::string WithJsonMember(absl::string_view object, absl::string_view key,
                           absl::string_view value) {
  const std::vector<JsonPart> parts = JsonParts(object);
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    if (part->key == key) return Spliced(object, part->value, value);
  }
  const std::string member = absl::StrCat(Json(key).text(), ":", value);
  if (parts.empty()) return absl::StrCat("{", member, "}");
  return Spliced(object, {EndOf(parts.back().whole), 0}, "," + member);
}

std::string WithoutJsonMembers(absl::string_view object,
                               const std::function<bool(const JsonPart&)>& unwanted) {
  const std::vector<JsonPart> parts = JsonParts(object);
  if (parts.empty()) return std::string(object);
  std::string kept;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (unwanted(parts[i])) continue;
    // With the comma and the white space before it.
    const char* begin = kept.empty() ? parts[i].whole.data() : EndOf(parts[i - 1].whole);
    absl::StrAppend(&kept, Between(begin, EndOf(parts[i].whole)));
  }
  return Spliced(object, Between(parts.front().whole.data(), EndOf(parts.back().whole)), kept);
}

}  // namespace sharder
