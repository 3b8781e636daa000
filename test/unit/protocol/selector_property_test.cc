#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sharder/api/selector.h"
#include "test/catch.h"

namespace sharder {
namespace {

// Few keys and values, so that they meet often. Some are words of the selector syntax.
class SelectorDice {
 public:
  explicit SelectorDice(unsigned seed) : random_(seed) {}

  size_t Below(size_t limit) { return random_() % limit; }
  std::string Key() { return Pick({"a", "A", "example.com/a", "in", "notin"}); }
  std::string Value() { return Pick({"", "x", "x.y", "X", "in", std::string(63, 'v')}); }
  std::string Pick(const std::vector<std::string>& items) { return items[Below(items.size())]; }

  Labels SomeLabels(size_t most) {
    std::map<std::string, std::string> labels;
    for (size_t i = Below(most + 1); i > 0; --i) {
      const std::string key = Key();
      labels[key] = Value();
    }
    return {labels.begin(), labels.end()};
  }

  Selector SomeSelector() {
    std::vector<Json> expressions;
    for (size_t i = Below(3); i > 0; --i) {
      const std::string op = Pick({"In", "NotIn", "Exists", "DoesNotExist"});
      std::vector<Json> values;
      for (size_t j = op.ends_with("In") ? 1 + Below(4) : 0; j > 0; --j)
        values.emplace_back(Value());
      expressions.push_back(
          Json::Object({{"key", Key()}, {"operator", op}, {"values", Json::Array(values)}}));
    }
    const Labels labels = SomeLabels(1);
    return Read(Json::Object({{"matchLabels", Json::Object({labels.begin(), labels.end()})},
                              {"matchExpressions", Json::Array(expressions)}}))
        .value();
  }

  static absl::StatusOr<Selector> Read(const Json& json) {
    return Selector::Parse(JsonDocument::Parse(json.text()).value().root());
  }

 private:
  std::mt19937 random_;
};

// A second implementation, which goes by the text as the API server does.
bool TextSelects(absl::string_view text, const Labels& labels) {
  const std::map<std::string, std::string> has(labels.begin(), labels.end());
  while (!text.empty()) {
    const bool absent = absl::ConsumePrefix(&text, "!");
    const std::string key(text.substr(0, text.find_first_of(" ,")));
    text.remove_prefix(key.size());
    const bool excluding = absl::ConsumePrefix(&text, " notin (");
    if (excluding || absl::ConsumePrefix(&text, " in (")) {
      const absl::string_view list = text.substr(0, text.find(')'));
      const std::set<std::string> values = absl::StrSplit(list, ',');
      if ((has.contains(key) && values.contains(has.at(key))) == excluding) return false;
      text.remove_prefix(list.size() + 1);
    } else if (has.contains(key) == absent) {
      return false;
    }
    absl::ConsumePrefix(&text, ",");
  }
  return true;
}

TEST_CASE("a selector and the text that is sent for it select the same labels") {
  int selected = 0;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    SelectorDice dice(seed);
    const Selector selector = dice.SomeSelector();
    const Labels labels = dice.SomeLabels(5);
    CAPTURE(seed, selector.ToString());
    REQUIRE(selector.Matches(labels) == TextSelects(selector.ToString(), labels));
    selected += selector.Matches(labels) ? 1 : 0;
  }
  // Both outcomes are common, or the above would prove little.
  CHECK(selected > 400);
  CHECK(selected < 1600);
}

TEST_CASE("a requirement and its opposite split what a selector selects, in any order of labels") {
  using Op = Requirement::Operator;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    SelectorDice dice(seed);
    const Selector selector = dice.SomeSelector();
    const Labels labels = dice.SomeLabels(5);
    const std::string key = dice.Key();
    const std::vector<std::string> values = {dice.Value(), dice.Value()};
    const auto count = [&](const Requirement& one, const Requirement& other) {
      return int{selector.And(one).Matches(labels)} + int{selector.And(other).Matches(labels)};
    };
    const int whole = selector.Matches({labels.rbegin(), labels.rend()}) ? 1 : 0;
    CAPTURE(seed, selector.ToString());
    REQUIRE(count({key, Op::kIn, values}, {key, Op::kNotIn, values}) == whole);
    REQUIRE(count({key, Op::kExists}, {key, Op::kDoesNotExist}) == whole);
  }
}

TEST_CASE("no key or value can smuggle syntax into a selector") {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    SelectorDice dice(seed);
    std::string key = dice.Key();
    std::string value = dice.Value();
    std::string& victim = dice.Below(2) == 0 ? key : value;
    const size_t at = dice.Below(victim.size() + 1);
    victim.insert(at, dice.Pick({",", "(", ")", "!", "=", "<", " ", "\n", "&", "é", {'\0'}}));
    CAPTURE(seed, key, value);
    REQUIRE_FALSE(
        SelectorDice::Read(Json::Object({{"matchLabels", Json::Object({{key, value}})}})).ok());
  }
}

}  // namespace
}  // namespace sharder
