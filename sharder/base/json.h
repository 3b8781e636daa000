// Reading and writing JSON with RapidJSON, without its assertions on unexpected types.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "rapidjson/fwd.h"

namespace sharder {

// The API server's own limit, so that no object that it stores is too deep for us.
inline constexpr int kMaxJsonDepth = 10'100;

// A value in a JsonDocument, which must outlive it. A value that is missing or has another type
// reads as null or empty, so paths can be chained: `lease["spec"]["holderIdentity"].string()`.
class JsonView {
 public:
  JsonView() = default;
  explicit JsonView(const rapidjson::Value* value) : value_(value) {}

  JsonView operator[](absl::string_view key) const;

  bool is_null() const;
  bool is_string() const;
  bool is_object() const;
  bool is_array() const;

  absl::string_view view() const;
  std::string string() const { return std::string(view()); }
  std::optional<int64_t> integer() const;
  std::optional<bool> boolean() const;
  // A number or a boolean as JSON spells it.
  std::string literal() const;
  std::vector<JsonView> elements() const;
  std::vector<std::pair<absl::string_view, JsonView>> members() const;

 private:
  const rapidjson::Value* value_ = nullptr;
};

class JsonDocument {
 public:
  // Parses in place, without recursion. Errors give the offset and never quote the text.
  static absl::StatusOr<JsonDocument> Parse(std::string text);

  JsonDocument(JsonDocument&&) noexcept;
  JsonDocument& operator=(JsonDocument&&) noexcept;
  ~JsonDocument();

  JsonView root() const;

 private:
  struct Storage;
  explicit JsonDocument(std::unique_ptr<Storage> storage);

  std::unique_ptr<Storage> storage_;
};

// A serialised JSON value:
//   Json::Object({{"op", "test"}, {"value", nullptr}, {"list", Json::Array({1, true})}}).text()
class Json {
 public:
  using Members = std::vector<std::pair<std::string, Json>>;

  // NOLINTBEGIN(google-explicit-constructor): the conversions are what makes literals readable.
  Json(std::nullptr_t) : text_("null") {}
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(int value) : Json(int64_t{value}) {}
  Json(int64_t value) : text_(std::to_string(value)) {}
  Json(absl::string_view value);
  Json(const char* value) : Json(absl::string_view(value)) {}
  Json(const std::string& value) : Json(absl::string_view(value)) {}
  // NOLINTEND(google-explicit-constructor)

  static Json Object(const Members& members = {});
  static Json Array(const std::vector<Json>& elements = {});
  // `text` must be JSON already.
  static Json Raw(std::string text);

  const std::string& text() const& { return text_; }
  std::string text() && { return std::move(text_); }

 private:
  Json() = default;

  std::string text_;
};

}  // namespace sharder
