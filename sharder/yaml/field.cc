#include "sharder/yaml/field.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "sharder/base/encoding.h"
#include "sharder/base/text.h"
#include "sharder/yaml/suggest.h"

namespace sharder {
namespace {

Json NodeToJson(const DocumentNode& node, Field::Scalars scalars) {
  switch (node.kind) {
    case DocumentNode::Kind::kNull:
      return nullptr;
    case DocumentNode::Kind::kList: {
      std::vector<Json> elements;
      elements.reserve(node.elements.size());
      for (const Document& item : node.elements) elements.push_back(NodeToJson(*item, scalars));
      return Json::Array(elements);
    }
    case DocumentNode::Kind::kMap: {
      Json::Members members;
      for (const auto& [key, item] : node.members) {
        members.emplace_back(key, NodeToJson(*item, scalars));
      }
      return Json::Object(members);
    }
    case DocumentNode::Kind::kScalar:
      break;
  }
  // What JSON can read of a plain scalar is a number or a boolean.
  const bool literal =
      scalars == Field::Scalars::kTyped && !node.quoted && JsonDocument::Parse(node.text).ok();
  return literal ? Json::Raw(node.text) : Json(node.text);
}

}  // namespace

std::optional<bool> ParseBool(absl::string_view text) {
  if (absl::EqualsIgnoreCase(text, "on")) return true;
  if (absl::EqualsIgnoreCase(text, "off")) return false;
  bool value = false;
  if (!absl::SimpleAtob(text, &value)) return std::nullopt;
  return value;
}

Field::Field(const Document& document, absl::Status& error)
    : node_(document), line_(document->line), error_(&error) {}

Field Field::Child(Document node, std::string path) const {
  Field child = *this;
  if (node != nullptr) child.line_ = node->line;
  child.node_ = std::move(node);
  child.path_ = std::move(path);
  return child;
}

bool Field::given() const {
  if (node_ == nullptr || node_->kind == DocumentNode::Kind::kNull) return false;
  return node_->kind != DocumentNode::Kind::kScalar ||
         !absl::StripAsciiWhitespace(node_->text).empty();
}

bool Field::Is(DocumentNode::Kind kind) const {
  if (node_ != nullptr && node_->kind == kind) return true;
  if (!given()) return false;
  if (kind == DocumentNode::Kind::kMap) {
    Fail("must be a map; write \"name: value\" lines, with a space after the colon");
  } else if (kind == DocumentNode::Kind::kList) {
    Fail("must be a list; start each entry with \"- \"");
  } else {
    Fail("must be a single value, not a list or a map");
  }
  return false;
}

Field Field::Member(absl::string_view key) const {
  Document member;
  if (Is(DocumentNode::Kind::kMap)) {
    const auto found = node_->members.find(std::string(key));
    if (found != node_->members.end()) member = found->second;
  }
  return Child(member, absl::StrCat(path_, path_.empty() ? "" : ".", Truncated(key, 64)));
}

Field Field::operator[](absl::string_view key) const {
  Field exact = Member(key);
  if (!any_case_ || exact.given()) return exact;
  for (const std::string& other : Keys()) {
    if (other != key && SameKey(other, key)) return Member(other);
  }
  return exact;
}

Field Field::InAnyCase() const {
  Field field = *this;
  field.any_case_ = true;
  return field;
}

bool Field::SameKey(absl::string_view a, absl::string_view b) const {
  return any_case_ ? absl::EqualsIgnoreCase(a, b) : a == b;
}

std::vector<Field> Field::Elements() const {
  std::vector<Field> elements;
  if (!Is(DocumentNode::Kind::kList)) return elements;
  for (const Document& element : node_->elements) {
    elements.push_back(Child(element, absl::StrCat(path_, "[", elements.size(), "]")));
  }
  return elements;
}

std::vector<std::string> Field::Keys() const {
  std::vector<std::string> keys;
  if (!Is(DocumentNode::Kind::kMap)) return keys;
  for (const auto& member : node_->members) keys.push_back(member.first);
  return keys;
}

Field Field::Known(const std::vector<std::string>& keys) const {
  for (const std::string& key : Keys()) {
    const auto is_it = [&](const std::string& known) { return SameKey(known, key); };
    if (std::any_of(keys.begin(), keys.end(), is_it)) continue;
    Member(key).Fail(absl::StrCat("unknown field; ", Suggestion(key, keys)));
    break;
  }
  return *this;
}

std::string Field::Verbatim() const {
  if (!Is(DocumentNode::Kind::kScalar)) return "";
  if (!absl::StrContains(node_->text, '\0')) return node_->text;
  Fail("holds a NUL character; remove it");
  return "";
}

std::string Field::String() const {
  const std::string text = Verbatim();
  return std::string(absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF")));
}

std::string Field::Base64() const {
  const std::string text = String();
  if (auto decoded = DecodeBase64(text)) return *std::move(decoded);
  Fail(absl::StrContains(text, "-----BEGIN")
           ? "is PEM but must be base64; encode it with `base64 -w0`"
           : "is not valid base64; copy the whole value again");
  return "";
}

std::optional<bool> Field::Bool() const {
  if (!given()) return std::nullopt;
  const auto value = ParseBool(String());
  if (!value) Fail("must be true or false");
  return value;
}

std::optional<double> Field::Number(int64_t least, int64_t most) const {
  if (!given()) return std::nullopt;
  double value = 0;
  if (absl::SimpleAtod(absl::StrReplaceAll(String(), {{"_", ""}}), &value) &&
      value >= static_cast<double>(least) && value <= static_cast<double>(most)) {
    return value;
  }
  Fail(absl::StrCat("must be a number from ", least, " to ", most));
  return std::nullopt;
}

std::optional<int> Field::Integer(int least, int most) const {
  const auto value = Number(least, most);
  if (!value) return std::nullopt;
  if (*value == std::floor(*value)) return static_cast<int>(*value);
  Fail("must be a whole number");
  return std::nullopt;
}

std::optional<absl::Duration> Field::Duration() const {
  if (!given()) return std::nullopt;
  absl::Duration value;
  // Go spells microseconds in three ways, and has no infinity.
  if (absl::ParseDuration(absl::StrReplaceAll(String(), {{"\u00B5", "u"}, {"\u03BC", "u"}}),
                          &value) &&
      absl::AbsDuration(value) != absl::InfiniteDuration()) {
    return value;
  }
  Fail("must be a duration with a unit, such as 30s, 5m or 1h30m");
  return std::nullopt;
}

Json Field::ToJson(Scalars scalars) const {
  return node_ == nullptr ? Json(nullptr) : NodeToJson(*node_, scalars);
}

void Field::Fail(absl::string_view message) const {
  if (!error_->ok()) return;
  *error_ = absl::InvalidArgumentError(
      absl::StrCat(line_ == 0 ? "" : absl::StrCat("line ", line_, ": "), Printable(path_),
                   path_.empty() ? "" : ": ", message));
}

void Field::Check(const absl::Status& status) const {
  if (!status.ok()) Fail(status.message());
}

}  // namespace sharder
