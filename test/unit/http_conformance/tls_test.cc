// Only a server that the endpoint trusts gets a request.

#include <sys/mman.h>

#include <cstdlib>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "test/unit/loopback/fixture.h"

namespace sharder {
namespace {

// A process names its system's roots before its first loop.
const TestCertificate kSystemRoot = [] {
  TestCertificate root = TestCertificate::Authority("public");
  const std::string path = absl::StrCat("/proc/self/fd/", memfd_create("roots", 0));
  std::ofstream(path) << root.cert_pem;
  setenv("SSL_CERT_FILE", path.c_str(), 1);
  return root;
}();

LoopbackServer ServeWith(const TestCertificate& certificate, const std::string& client_ca = "") {
  return LoopbackServer([certificate, client_ca](Peer& peer) {
    if (peer.AcceptTls(certificate, client_ca)) LoopFixture::AnswerOk(peer);
  });
}

TEST_CASE_METHOD(LoopFixture, "A server that cannot prove who it is gets no request") {
  const TestCertificate stranger = TestCertificate::Authority("stranger");
  const auto [shown, error] = GENERATE_REF(table<TestCertificate, std::string>({
      {stranger.Issue("api", "IP:127.0.0.1"), "unknown authority"},
      {authority.Issue("api", "IP:127.0.0.2"), R"(is not for "127.0.0.1")"},
      {authority.Issue("api", "DNS:127.0.0.1"), R"(is not for "127.0.0.1")"},
      {authority.Issue("127.0.0.1", ""), R"(is not for "127.0.0.1")"},
      {authority.Issue("api", "IP:127.0.0.1", -1), "certificate has expired"},
  }));
  const auto server = ServeWith(shown);

  CHECK_THAT(ErrorOf(Send(EndpointOf(server))), StartsWith("UNAVAILABLE") && Contains(error));
  RunUntil([&] { return server.closed() == 1; });
  CHECK(server.requests().empty());

  CHECK(BodyOf(Send({.url = server.Url("https"), .insecure_skip_tls_verify = true})) == "ok");
}

TEST_CASE_METHOD(LoopFixture, "One endpoint's authority does not vouch for another's server") {
  const TestCertificate other = TestCertificate::Authority("other");
  const auto server = ServeWith(certificate);
  const auto trusting = loop.NewHttpClient(EndpointOf(server));
  REQUIRE(BodyOf(Send(*trusting)) == "ok");

  CHECK_THAT(ErrorOf(Send({.url = server.Url("https"), .ca_pem = other.cert_pem})),
             Contains("unknown authority"));
  CHECK_THAT(ErrorOf(Send({.url = server.Url("https")})), Contains("unknown authority"));
  CHECK(BodyOf(Send({.url = server.Url("https"), .ca_pem = other.cert_pem + authority.cert_pem})) ==
        "ok");
}

TEST_CASE_METHOD(LoopFixture, "The system's roots count only for an endpoint with no authority") {
  const auto server = ServeWith(kSystemRoot.Issue("api", "IP:127.0.0.1"));

  CHECK(BodyOf(Send({.url = server.Url("https")})) == "ok");
  CHECK_THAT(ErrorOf(Send(EndpointOf(server))), Contains("unknown authority"));
}

TEST_CASE_METHOD(LoopFixture, "An intermediate authority may be the only one that is trusted") {
  const TestCertificate intermediate = authority.IssueAuthority("intermediate");
  const auto server = ServeWith(intermediate.Issue("api", "IP:127.0.0.1"));

  CHECK(BodyOf(Send({.url = server.Url("https"), .ca_pem = intermediate.cert_pem})) == "ok");
}

TEST_CASE_METHOD(LoopFixture, "The URL's host is checked and announced, unless it is overridden") {
  const auto server = ServeWith(certificate);
  Endpoint endpoint = EndpointOf(server);
  REQUIRE(BodyOf(Send(endpoint)) == "ok");
  CHECK(server.requests().back().server_name.empty());

  endpoint.url = server.Url("https", "api.test");
  REQUIRE(BodyOf(Send(endpoint)) == "ok");
  CHECK(server.requests().back().server_name == "api.test");

  endpoint.url = server.Url("https", "other.test");
  CHECK_THAT(ErrorOf(Send(endpoint)), Contains(R"(not for "other.test"; set tls-server-name)"));

  endpoint.tls_server_name = "api.test";
  REQUIRE(BodyOf(Send(endpoint)) == "ok");
  CHECK(server.requests().back().server_name == "api.test");
  CHECK_THAT(server.requests().back().head, Contains("Host:other.test:"));

  endpoint.url = server.Url("https");
  endpoint.tls_server_name = "other.test";
  CHECK_THAT(ErrorOf(Send(endpoint)), Contains(R"(not for "other.test")"));
}

TEST_CASE_METHOD(LoopFixture, "A client certificate is shown with its chain") {
  const TestCertificate intermediate = authority.IssueAuthority("intermediate");
  const TestCertificate user = intermediate.Issue("operator", "");
  const auto server = ServeWith(certificate, authority.cert_pem);
  Endpoint with_certificate = EndpointOf(server);
  with_certificate.client_cert_pem = user.cert_pem + intermediate.cert_pem;
  with_certificate.client_key_pem = user.key_pem;

  REQUIRE(BodyOf(Send(with_certificate)) == "ok");
  CHECK(server.requests().back().client_name == "operator");

  CHECK_THAT(ErrorOf(Send(EndpointOf(server))), Contains("certificate required"));
}

TEST_CASE_METHOD(LoopFixture, "Credentials that cannot work are refused before connecting") {
  const auto server = ServeWith(certificate);
  const auto error = [&](const std::string& ca, const std::string& cert, const std::string& key) {
    return ErrorOf(Send({.url = server.Url("https"),
                         .ca_pem = ca,
                         .client_cert_pem = cert,
                         .client_key_pem = key}));
  };
  const std::string& ca = authority.cert_pem;

  CHECK_THAT(error("junk", "", ""), Contains("holds no PEM certificate"));
  CHECK_THAT(error(ca, "junk", certificate.key_pem), Contains("not a PEM certificate"));
  CHECK_THAT(error(ca, certificate.cert_pem, ""), Contains("not an unencrypted PEM key"));
  CHECK_THAT(error(ca, certificate.cert_pem, authority.key_pem), Contains("does not belong"));
  CHECK(server.accepted() == 0);
}

TEST_CASE_METHOD(LoopFixture, "A plain server behind an https URL is recognised") {
  const LoopbackServer server([](Peer& peer) {
    peer.Reply(400, "what?");
    peer.ReadToEnd();
  });

  CHECK_THAT(ErrorOf(Send(EndpointOf(server))), Contains("does not speak TLS"));
}

}  // namespace
}  // namespace sharder
