#include "sharder/base/text.h"
#include "test/catch.h"

namespace sharder {

TEST_CASE("a name cannot leave its place in a URL") {
  CHECK(UrlEscape("system:viewer/../a b?c=%#") == "system%3Aviewer%2F..%2Fa%20b%3Fc%3D%25%23");
  CHECK(UrlEscape("Web-1._~") == "Web-1._~");
}

TEST_CASE("text cannot steer a terminal or forge a line") {
  CHECK(Printable("a\x1b[2J\nb") == "a\\x1b[2J\\x0ab");
  CHECK(Printable("grüße") == "grüße");
  CHECK(Printable("\xc2\x9b") == "\\xc2\\x9b");
  CHECK(Printable("cut \xe2\x82") == "cut \\xe2\\x82");
  CHECK(Quoted("a\"b\\") == R"("a\"b\\")");
}

TEST_CASE("long text is cut between characters") {
  CHECK(Truncated("short", 5) == "short");
  CHECK(Truncated("aüüüü", 7) == "aü...");
}

}  // namespace sharder
