#include "sharder/base/json.h"
#include "test/catch.h"

namespace sharder {

TEST_CASE("what is written as JSON reads back unchanged") {
  const std::string odd("a\"\\\n\0b", 6);
  const auto document = JsonDocument::Parse(
      Json::Object({{odd, odd}, {"list", Json::Array({1, true, nullptr})}}).text());
  REQUIRE(document.ok());
  CHECK(document->root()[odd].string() == odd);
  const std::vector<JsonView> list = document->root()["list"].elements();
  REQUIRE(list.size() == 3);
  CHECK(list[0].integer() == 1);
  CHECK(list[1].boolean() == true);
  CHECK(list[2].is_null());
}

TEST_CASE("a value of the wrong type reads as empty") {
  const auto document = JsonDocument::Parse(R"({"spec": 3})");
  REQUIRE(document.ok());
  CHECK(document->root()["spec"]["holder"].string().empty());
  CHECK(document->root()["spec"].elements().empty());
  CHECK_FALSE(document->root()["status"].integer().has_value());
}

TEST_CASE("JSON is refused past the nesting limit, and not before") {
  const auto nested = [](size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  CHECK(JsonDocument::Parse(nested(kMaxJsonDepth)).ok());
  CHECK_FALSE(JsonDocument::Parse(nested(kMaxJsonDepth + 1)).ok());
  CHECK(JsonDocument::Parse(Json("\"" + std::string(20'000, '[')).text()).ok());
  CHECK_FALSE(JsonDocument::Parse(std::string("{}\0{", 4)).ok());
}

}  // namespace sharder
