#include "sharder/base/json.h"

#include "absl/strings/str_cat.h"
#include "rapidjson/document.h"
#include "rapidjson/error/en.h"
#include "rapidjson/stringbuffer.h"
#include "rapidjson/writer.h"

namespace sharder {
namespace {

// Counts brackets ahead of the parser, which would spend far more memory on each level.
bool NestsTooDeeply(absl::string_view text) {
  if (text.size() <= kMaxJsonDepth) return false;
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (in_string) {
      if (c == '\\') ++i;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if (c == '[' || c == '{') {
      if (++depth > kMaxJsonDepth) return true;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return false;
}

}  // namespace

JsonView JsonView::operator[](absl::string_view key) const {
  if (!is_object()) return {};
  for (const auto& member : value_->GetObject()) {
    if (JsonView(&member.name).view() == key) return JsonView(&member.value);
  }
  return {};
}

bool JsonView::is_null() const { return value_ == nullptr || value_->IsNull(); }
bool JsonView::is_string() const { return value_ != nullptr && value_->IsString(); }
bool JsonView::is_object() const { return value_ != nullptr && value_->IsObject(); }
bool JsonView::is_array() const { return value_ != nullptr && value_->IsArray(); }

absl::string_view JsonView::view() const {
  if (!is_string()) return {};
  return {value_->GetString(), value_->GetStringLength()};
}

std::optional<int64_t> JsonView::integer() const {
  if (value_ == nullptr || !value_->IsInt64()) return std::nullopt;
  return value_->GetInt64();
}

std::optional<bool> JsonView::boolean() const {
  if (value_ == nullptr || !value_->IsBool()) return std::nullopt;
  return value_->GetBool();
}

std::string JsonView::literal() const {
  if (value_ == nullptr || !(value_->IsNumber() || value_->IsBool())) return "";
  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer> writer(buffer);
  value_->Accept(writer);
  return {buffer.GetString(), buffer.GetSize()};
}

std::vector<JsonView> JsonView::elements() const {
  std::vector<JsonView> elements;
  if (!is_array()) return elements;
  elements.reserve(value_->Size());
  for (const auto& element : value_->GetArray()) elements.emplace_back(&element);
  return elements;
}

std::vector<std::pair<absl::string_view, JsonView>> JsonView::members() const {
  std::vector<std::pair<absl::string_view, JsonView>> members;
  if (!is_object()) return members;
  members.reserve(value_->MemberCount());
  for (const auto& member : value_->GetObject()) {
    members.emplace_back(JsonView(&member.name).view(), JsonView(&member.value));
  }
  return members;
}

struct JsonDocument::Storage {
  explicit Storage(std::string source) : text(std::move(source)) {}

  std::string text;
  // RapidJSON's default chunk of 64 KiB is far more than a watch event needs.
  rapidjson::MemoryPoolAllocator<> allocator{4096};
  rapidjson::Document document{&allocator};
};

JsonDocument::JsonDocument(std::unique_ptr<Storage> storage) : storage_(std::move(storage)) {}
JsonDocument::JsonDocument(JsonDocument&&) noexcept = default;
JsonDocument& JsonDocument::operator=(JsonDocument&&) noexcept = default;
JsonDocument::~JsonDocument() = default;

absl::StatusOr<JsonDocument> JsonDocument::Parse(std::string text) {
  // The parser would take a NUL for the end of the text.
  if (const size_t nul = text.find('\0'); nul != std::string::npos) {
    return absl::InvalidArgumentError(absl::StrCat("invalid JSON at byte ", nul, ": a NUL byte"));
  }
  if (NestsTooDeeply(text)) {
    return absl::InvalidArgumentError(
        absl::StrCat("JSON is nested more than ", kMaxJsonDepth, " levels deep"));
  }
  auto storage = std::make_unique<Storage>(std::move(text));
  rapidjson::Document& document = storage->document;
  document.ParseInsitu<rapidjson::kParseIterativeFlag>(storage->text.data());
  if (document.HasParseError()) {
    return absl::InvalidArgumentError(
        absl::StrCat("invalid JSON at byte ", document.GetErrorOffset(), ": ",
                     rapidjson::GetParseError_En(document.GetParseError())));
  }
  return JsonDocument(std::move(storage));
}

JsonView JsonDocument::root() const { return JsonView(&storage_->document); }

Json::Json(absl::string_view value) {
  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer> writer(buffer);
  writer.String(value.empty() ? "" : value.data(), static_cast<rapidjson::SizeType>(value.size()));
  text_.assign(buffer.GetString(), buffer.GetSize());
}

Json Json::Object(const Members& members) {
  std::string text = "{";
  for (const auto& [key, value] : members) {
    absl::StrAppend(&text, text.size() > 1 ? "," : "", Json(key).text_, ":", value.text_);
  }
  return Raw(std::move(text) + "}");
}

Json Json::Array(const std::vector<Json>& elements) {
  std::string text = "[";
  for (const Json& element : elements) {
    absl::StrAppend(&text, text.size() > 1 ? "," : "", element.text_);
  }
  return Raw(std::move(text) + "]");
}

Json Json::Raw(std::string text) {
  Json json;
  json.text_ = std::move(text);
  return json;
}

}  // namespace sharder
