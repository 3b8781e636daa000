#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"
#include "sharder/relay/rules/filter.h"
#include "sharder/relay/rules/own_elections.h"
#include "test/catch.h"
#include "test/unit/relay/relay_rig.h"

namespace sharder {
namespace {

// The target that the API server gets, unescaped and with "OURS" for the shard's selector.
std::string Filtered(const std::string& target, const std::string& method = "GET") {
  HttpMessage request{.method = method, .target = target};
  absl::StatusOr<ApiTarget> parsed = ApiTarget::Parse(target);
  if (!parsed.ok()) return std::string(parsed.status().message());
  FilterRequest(WebScope(), *parsed, request);
  return absl::StrReplaceAll(UrlUnescape(request.target).value_or(""),
                             {{Spelt("labelSelector=SHARD=a"), "OURS"}});
}

TEST_CASE("every way to read or delete a collection of the ring gets the shard's selector") {
  const std::string path =
      GENERATE(as<std::string>(), "/api/v1/configmaps", "/api/v1/namespaces/status/configmaps/",
               "/apis/example.com/v2/widgets", "/api/v1/watch/namespaces/x/configmaps",
               "/api/v1/watch/namespaces/x/configmaps/one");
  CHECK(Filtered(path) == path + "?OURS");
  CHECK(Filtered(path + "?limit=1&labelSelector=x+in+(1%2C2)", "DELETE") ==
        path + "?limit=1&OURS,x in (1,2)");
  CHECK(Filtered(path + "?label%53elector=+&labelSelector=second") == path + "?OURS");
  CHECK_THAT(Filtered(path + "?labelSelector=%zz"), Catch::Contains("hexadecimal"));
}

TEST_CASE("any other request passes as it is") {
  const std::string target =
      GENERATE(as<std::string>(), "/version", "/api/v1", "/api/v1/secrets?resourceVersion=0",
               "/apis/other.com/v1/widgets", "/api/v1/namespaces/configmaps",
               "/api/v1/namespaces/x/configmaps/one?watch=true&resourceVersion=0");
  CHECK(Filtered(target) == target);
}

TEST_CASE("no list or watch reaches back to before the controller's start") {
  const std::string widgets = "/apis/example.com/v1/widgets?";
  CHECK(Filtered(widgets + "resourceVersion=0") == widgets + "OURS");
  CHECK(Filtered(widgets + "resourceVersion=99&resourceVersionMatch=Exact") == widgets + "OURS");
  CHECK(Filtered(widgets + "resourceVersion=100") == widgets + "resourceVersion=100&OURS");
  CHECK(Filtered(widgets + "watch=1&resourceVersion=99") ==
        widgets + "watch=1&OURS&resourceVersion=100");
  CHECK(Filtered(widgets + "watch=True&resourceVersion=0&resourceVersionMatch=NotOlderThan") ==
        widgets + "watch=True&resourceVersionMatch=NotOlderThan&OURS");
}

TEST_CASE("a reply that has to be edited is asked for in a form that can be") {
  HttpMessage request{.method = "GET",
                      .target = "/api/v1/configmaps",
                      .headers = {{"accept", "application/cbor,application/json;q=0.9"},
                                  {"Accept-Encoding", "gzip"},
                                  {"Upgrade", "websocket"},
                                  {"X-Own", "1"}},
                      .upgrade = true};
  ApiTarget target = ApiTarget::Parse(request.target).value();
  CHECK(FilterRequest(WebScope(), target, request).reply == ReplyShape::kList);
  CHECK(request.EndToEndHeaders() == "X-Own: 1\r\nAccept: application/json;q=0.9\r\n");
}

TEST_CASE("a message is read in any pieces, and what follows it is left") {
  const std::string bytes =
      "PUT /x HTTP/1.1\r\nA: 1\r\nA: 2\r\nTransfer-Encoding: "
      "chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\nLate: 1\r\n\r\n";
  MessageReader reader(MessageReader::Kind::kRequest);
  std::string input;
  for (const char byte : bytes + "next") {
    input += byte;
    REQUIRE(reader.Take(input).ok());
  }
  CHECK(reader.done());
  CHECK(reader.message().body == "abc");
  CHECK(reader.message().EndToEndHeaders() == "A: 1\r\nA: 2\r\n");
  CHECK(input == "next");

  input = GENERATE(as<std::string>(), "GET /",
                   "PUT /x HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1;") +
          std::string(kMaxMessageHeadBytes, 'x');
  CHECK_THAT(std::string(MessageReader(MessageReader::Kind::kRequest).Take(input).message()),
             Catch::Contains("256 KiB"));
}

// The status and body of the relay's own answer, or "passed".
std::string AskElections(OwnElections& elections, const std::string& method,
                         const std::string& path, const std::string& agent = "operator",
                         const std::string& body = "") {
  const HttpMessage request{.method = method, .headers = {{"User-Agent", agent}}, .body = body};
  const std::optional<std::string> lock = elections.LockOf(ApiTarget::Parse(path).value(), request);
  if (!lock) return "passed";
  const HttpMessage reply = elections.Answer(*lock, request);
  return absl::StrCat(reply.code, reply.code < 300 ? " " + reply.body : "");
}

TEST_CASE("a controller's election is recognised, and its other Leases pass") {
  const std::string leases = "/apis/coordination.k8s.io/v1/namespaces/x/leases";
  OwnElections elections({});
  CHECK(AskElections(elections, "GET", leases) == "passed");
  CHECK(AskElections(elections, "GET", "/api/v1/namespaces/x/configmaps/settings") == "passed");
  CHECK(AskElections(elections, "GET", leases + "/early") == "404");
  elections.NoteWorkHasBegun();
  CHECK(AskElections(elections, "POST", leases, "operator",
                     R"({"metadata":{"name":"early"},"spec":{"a":1}})") ==
        R"(201 {"metadata":{"name":"early","resourceVersion":"1"},"spec":{"a":1}})");
  CHECK(AskElections(elections, "PATCH", leases + "/early", "operator", R"({"spec":{"b":2}})") ==
        R"(200 {"metadata":{"name":"early","resourceVersion":"2"},"spec":{"a":1,"b":2}})");
  CHECK(AskElections(elections, "GET", leases + "/late") == "passed");
  CHECK(AskElections(elections, "GET", leases + "/late", "operator/leader-election") == "404");
  CHECK(AskElections(elections, "GET", "/api/v1/namespaces/x/configmaps/lock",
                     "operator/leader-election") == "404");

  OwnElections named({"bucket-*"});
  CHECK(AskElections(named, "GET", leases + "/early") == "passed");
  CHECK(AskElections(named, "GET", "/api/v1/namespaces/x/configmaps/bucket-1") == "404");
  CHECK(AskElections(named, "GET", leases + "/bucket-7") == "404");
}

}  // namespace
}  // namespace sharder
