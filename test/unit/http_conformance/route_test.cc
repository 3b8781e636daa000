// Finding the server: names, addresses and proxies.

#include <system_error>

#include "test/unit/loopback/fixture.h"

// Null unless LeakSanitizer is linked in.
extern "C" [[gnu::weak]] void __lsan_disable();
extern "C" [[gnu::weak]] void __lsan_enable();

namespace sharder {
namespace {

struct LeakCheckPause {
  LeakCheckPause() {
    if (__lsan_disable != nullptr) __lsan_disable();
  }
  ~LeakCheckPause() {
    if (__lsan_enable != nullptr) __lsan_enable();
  }
};

TEST_CASE_METHOD(LoopFixture, "A failed lookup says so") {
  CHECK_THAT(ErrorOf(Send({.url = "http://unknown.test"})),
             StartsWith(R"(UNAVAILABLE: cannot resolve "unknown.test")"));
  CHECK(ErrorOf(Send({.url = "http://hung.test"},
                     {.target = "/", .deadline = loop.Now() + absl::Milliseconds(500)})) ==
        "DEADLINE_EXCEEDED: hung.test:80: timed out waiting for DNS");
}

TEST_CASE_METHOD(LoopFixture, "Names in /etc/hosts are found") {
  const auto server = Serve("http", AnswerOk);
  CHECK(BodyOf(Send({.url = server.Url("http", "localhost")})) == "ok");
}

TEST_CASE_METHOD(LoopFixture, "Each address of a name is tried, also for a write") {
  const LoopbackServer server(AnswerOk, GENERATE("127.0.0.1", "127.0.0.2", "127.0.0.3"));

  CHECK(BodyOf(Send({.url = server.Url("http", "several.test")},
                    {.method = "PATCH", .target = "/", .body = "{}"})) == "ok");
}

TEST_CASE_METHOD(LoopFixture, "A server may have an IPv6 address") {
  std::optional<LoopbackServer> server;
  try {
    server.emplace(
        [](Peer& peer) {
          if (peer.AcceptTls(certificate)) AnswerOk(peer);
        },
        "::1");
  } catch (const std::system_error& error) {
    WARN("Not tested, because this machine has no IPv6 loopback address: " << error.what());
    return;
  }

  REQUIRE(BodyOf(Send({.url = server->Url("https", "[::1]"), .ca_pem = authority.cert_pem})) ==
          "ok");
  CHECK_THAT(server->requests().at(0).head, Contains("Host:[::1]:"));
}

TEST_CASE_METHOD(LoopFixture, "TLS goes through a proxy's tunnel, and is verified there too") {
  // It plays the server itself, once it has agreed to the tunnel.
  const LoopbackServer proxy([](Peer& peer) {
    if (peer.ReadRequest() && peer.Reply(200, "") && peer.AcceptTls(certificate)) AnswerOk(peer);
  });
  const LeakCheckPause pause;  // cpprestsdk 2.10.18 leaks its copy of a proxy's password.
  Endpoint endpoint{.url = "https://api.test:6443",
                    .ca_pem = authority.cert_pem,
                    .proxy_url = proxy.Url("http", "user:p%40ss@other.test")};
  const auto client = loop.NewHttpClient(endpoint);

  CHECK(BodyOf(Send(*client, {.target = "/", .headers = {{"Authorization", "token"}}})) == "ok");
  CHECK(BodyOf(Send(*client)) == "ok");

  CHECK(proxy.accepted() == 1);
  const std::vector<Received> requests = proxy.requests();
  CHECK_THAT(requests.at(0).head, StartsWith("CONNECT api.test:6443 ") &&
                                      Contains("Basic dXNlcjpwQHNz") && !Contains("token"));
  CHECK_THAT(requests.at(1).head, Contains("token") && !Contains("Basic"));
  CHECK(requests.at(1).server_name == "api.test");

  endpoint.url = "https://unknown.test";
  CHECK_THAT(ErrorOf(Send(endpoint)), Contains(R"(not for "unknown.test")") && !Contains("p%40ss"));
}

TEST_CASE_METHOD(LoopFixture, "Plain HTTP goes to a proxy with its whole URL") {
  const auto proxy = Serve("http", AnswerOk);

  CHECK(BodyOf(Send({.url = "http://unknown.test:8001/prefix", .proxy_url = proxy.Url("http")},
                    {.target = "/api"})) == "ok");
  CHECK_THAT(proxy.requests().at(0).head, StartsWith("GET http://unknown.test:8001/prefix/api "));
}

TEST_CASE_METHOD(LoopFixture, "A proxy that is of no use is named") {
  const LoopbackServer proxy([](Peer& peer) {
    peer.ReadRequest();
    peer.Reply(407, "");
  });
  const auto error = [&](const std::string& scheme) {
    return ErrorOf(Send({.url = "https://api.test", .proxy_url = proxy.Url(scheme)}));
  };

  CHECK_THAT(error("http"), Contains("through proxy 127.0.0.1:") && Contains("status 407"));
  CHECK_THAT(error("socks5"), Contains("not supported; use http://"));
  CHECK_THAT(error("https"), Contains("not supported; use http://"));
}

}  // namespace
}  // namespace sharder
