#include "sharder/yaml/document.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "sharder/yaml/field.h"
#include "test/catch.h"
#include "test/unit/support/samples.h"

namespace sharder {
namespace {

// The document as JSON, or the error.
std::string Reading(absl::string_view bytes) {
  const auto document = ParseDocument(bytes);
  if (!document.ok()) return samples::ErrorOf(document);
  absl::Status unused;
  return Field(*document, unused).ToJson(Field::Scalars::kTyped).text();
}

std::string AsUtf16(const std::u16string& text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST_CASE("a file reads the same however it was saved") {
  const std::string clean = "a:\n  b: café 😀\n  c: [1, true]\n";
  const std::u16string wide = u"a:\r\n  b: café 😀\r\n  c: [1, true]\r\n";
  const std::string saved = GENERATE_COPY(values<std::string>({
      clean,
      absl::StrReplaceAll(clean, {{"\n", "\r\n"}}),
      absl::StrReplaceAll(clean, {{"\n", "\r"}}),
      "\xEF\xBB\xBF" + clean,
      "# joined\n\xEF\xBB\xBF" + clean + "\x1A",
      AsUtf16(u"\uFEFF" + wide, false),
      AsUtf16(u"\uFEFF" + wide, true),
      AsUtf16(wide, false),
      AsUtf16(wide, true),
      "---\n---\n# nothing\n---\n" + clean + "...\n---\n",
      "{\n\t\"a\": {\"b\":\"caf\\u00e9 😀\",\n\t\t\"c\":[1,true]}\n}",
      "a:\n  <<: [{b: café 😀}, {b: second, c: merged}]\n  c: [1, true]",
      "// top\n{\"a\": {\n  // why: so\n\"b\": \"café 😀\", \"c\": [1, true],}}",
      clean + "  b: café 😀\n",
  }));
  CAPTURE(saved);
  CHECK(Reading(saved) == R"({"a":{"b":"café 😀","c":[1,true]}})");
}

TEST_CASE("aliases stand for their anchors, and a map's own keys beat merged ones") {
  CHECK(Reading("a: &x {p: 1, q: 2}\nb: {q: 3, <<: *x}\nc: *x") ==
        R"({"a":{"p":1,"q":2},"b":{"p":1,"q":3},"c":{"p":1,"q":2}})");
}

TEST_CASE("a file with nothing in it is null") {
  CHECK(Reading(GENERATE("", "\n\n", "# comment", "---\n", "\xEF\xBB\xBF", "null")) == "null");
}

TEST_CASE("what is damaged or ambiguous is refused by its line, and is never quoted") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"a: 1\ntoken: \"SECRET", "line 2: not valid YAML or JSON: found unexpected end of stream"},
      {"a:\n\tb: SECRET", "indent with spaces, not tabs"},
      {"```yaml\na: SECRET\n```", "remove the Markdown fence"},
      {"a:\u00A0SECRET\nb: 1", "line 1 has a no-break space"},
      {"SECRET: 1\nSECRET: 2", "line 2: repeats the key whose value is on line 1"},
      {"a: SECRET\n---\nb: 2", "line 3: a second document begins"},
      {"a: *SECRET", "line 1: an alias (*) has no finished anchor"},
      {"a: &x [*x]", "an alias (*) has no finished anchor"},
      {"a: {{ .Values.SECRET }}", "a template not yet filled in"},
      {"<<: SECRET", "a merge key (<<) needs a map"},
      {"a: 1\nb: SECRET\xE9\n", "line 2: incomplete UTF-8 octet sequence; save the file as UTF-8"},
      {"\xFF\xFESECRET!", "is damaged UTF-16"},
  }));
  CHECK_THAT(Reading(text), Catch::Contains(message) && !Catch::Contains("SECRET"));
}

TEST_CASE("size, nesting and alias expansion have limits") {
  const auto nested = [](size_t depth, absl::string_view core = "") {
    return absl::StrCat(std::string(depth, '['), core, std::string(depth, ']'));
  };
  CHECK(ParseDocument(nested(kMaxDocumentDepth)).ok());
  CHECK_THAT(Reading(nested(kMaxDocumentDepth + 1)), Catch::Contains("nested more than 100"));
  CHECK_THAT(Reading(std::string(1 << 20, '[')), Catch::Contains("nested more than 100"));
  CHECK_THAT(Reading("a: &a " + nested(60) + "\nb: " + nested(60, "*a")),
             Catch::Contains("nested more than 100"));
  CHECK_THAT(Reading(std::string(kMaxDocumentBytes + 1, ' ')), Catch::Contains("16 MiB"));

  const auto doubled = [](const std::string& seed, int times) {
    std::string text = "k0: &k0 " + seed + "\n";
    for (int i = 1; i <= times; ++i) {
      absl::StrAppend(&text, "k", i, ": &k", i, " [*k", i - 1, ", *k", i - 1, "]\n");
    }
    return text;
  };
  CHECK_THAT(Reading(doubled("x", 50)), Catch::Contains("past the limit of 250000 values"));
  CHECK_THAT(Reading(doubled(std::string(1 << 20, 'x'), 7)), Catch::Contains("or 64 MiB"));
}

}  // namespace
}  // namespace sharder
