#include "sharder/protocol/pruning.h"

#include "test/unit/protocol/fixtures.h"

namespace sharder {

TEST_CASE("a field counts as pruned if it is gone and a field manager still has it") {
  const auto check = [](const std::string& managed, const std::string& spec,
                        const std::vector<std::string>& seen = {}) {
    const std::string entries =
        managed.empty() ? ""
                        : absl::StrCat(R"({"fieldsV1": {"f:spec": {")", managed, R"(": {}}}})");
    const auto ring = JsonDocument::Parse(
        absl::StrCat(R"({"metadata": {"managedFields": [)", entries, R"(]}, "spec": )", spec, "}"));
    REQUIRE(ring.ok());
    return std::string(CheckNotPruned(ring->root(), seen).message());
  };
  CHECK_THAT(check("f:paused", "{}"), Catch::Contains("lost spec.paused to"));
  CHECK(check("f:paused", R"({"paused": false})") == "");
  CHECK(check("f:unknownToThisSharder", "{}") == "");

  SECTION("a user's removal ends the entry") {
    CHECK(check("f:resources", "{}", {"paused"}) == "");
  }
  SECTION("with no entries, an earlier read decides") {
    CHECK_THAT(check("", "{}", {"paused"}), Catch::Contains("spec.paused"));
    CHECK(check("", "{}") == "");
  }
}

}  // namespace sharder
