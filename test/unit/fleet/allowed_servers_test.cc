#include "sharder/fleet/access/allowed_servers.h"

#include "test/catch.h"
#include "test/unit/support/samples.h"

namespace sharder {
namespace {

TEST_CASE("a server is allowed only if both its host and its port match a pattern") {
  const auto [patterns, url, allowed] = GENERATE(table<std::string, std::string, bool>({
      {"", "https://eu.test", false},
      {"*", "https://eu.test:6443", true},
      {"eu.test:443", "https://EU.test", true},
      {" us.test:443 , EU.test:*,", "https://eu.test:6443/prefix", true},
      {"eu.test:443", "https://eu.test:4430", false},
      {"eu.test:443", "https://eu-test", false},
      {"eu.test:443", "https://eu.test.example.com", false},
      {"proxy.test:80", "http://user:password@proxy.test", true},
      {"*.eks.test:443", "https://a.gr7.eks.test", true},
      {"*.eks.test:443", "https://other-eks.test", false},
      {"*.eks.test:443", "https://other.test/a.eks.test:443", false},
      {"*.eks.test:*", "https://a.eks.test:443@other.test", false},
      {"10.0.0.*:443", "https://10.0.0.17", true},
      {"10.0.0.*:443", "https://10.0.0.example.com", false},
      {"[fd00::*]:6443", "https://[fd00::1]:6443", true},
      {"[fd00::*]:6443", "https://[fd01::1]:6443", false},
      {"[fd*]:443", "https://fd.example.com", false},
  }));
  CAPTURE(patterns, url);
  CHECK(AllowedServers::Parse(patterns).value().Allows(ServerUrl::Parse(url, "").value()) ==
        allowed);
}

TEST_CASE("what is no host:port pattern is refused") {
  const char* text = GENERATE("eu.test", "https://eu.test:443", "eu.test:443/path", ":443",
                              "eu:", "eu:0", "eu:70000", "a:1 b:2", "a:1;b:2", "e?.test:443",
                              "fd00::1:443", "10.0.0.0/8:443", "http://user:SECRET@proxy:80");
  CAPTURE(text);
  CHECK_THAT(samples::ErrorOf(AllowedServers::Parse(text)),
             Catch::Contains("is not host:port") && !Catch::Contains("SECRET"));
}

}  // namespace
}  // namespace sharder
