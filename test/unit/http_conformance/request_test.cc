// A request reaches its server as it was written, and no other server.

#include "absl/strings/str_cat.h"
#include "test/unit/loopback/fixture.h"

namespace sharder {
namespace {

TEST_CASE_METHOD(LoopFixture, "A request arrives as it was written, after the path prefix") {
  const std::string scheme = GENERATE("http", "https");
  const auto server = Serve(scheme, [](Peer& peer) {
    peer.ReadRequest();
    peer.Reply(429, "slow down", "content-type: application/json\r\nRetry-After: 7\r\n");
  });
  Endpoint endpoint = EndpointOf(server, scheme);
  endpoint.url += "/k8s/c%2F1";
  const std::string body(200'000, 'x');

  const Outcome reply =
      Send(endpoint, {.method = "PATCH",
                      .target = "/api/a%20b?labelSelector=x%20notin%20%28a%2Cb%29",
                      .headers = {{"Content-Type", "application/json-patch+json"}},
                      .body = body});

  REQUIRE(BodyOf(reply) == "slow down");
  CHECK(reply->code == 429);
  CHECK(reply->content_type == "application/json");
  CHECK(reply->retry_after == absl::Seconds(7));
  const Received request = server.requests().at(0);
  CHECK_THAT(
      request.head,
      StartsWith("PATCH /k8s/c%2F1/api/a%20b?labelSelector=x%20notin%20%28a%2Cb%29 HTTP/1.1"));
  CHECK_THAT(request.head, Contains(absl::StrCat("Host:127.0.0.1:", server.port(), "\r\n")));
  CHECK_THAT(request.head, Contains("Content-Type:application/json-patch+json\r\n"));
  CHECK((request.body == body));
}

TEST_CASE_METHOD(LoopFixture, "Headers and bodies of any size cross TLS whole") {
  const auto server = Serve("https", [](Peer& peer) {
    while (peer.ReadRequest()) peer.Reply(200, peer.request().body);
  });
  const auto client = loop.NewHttpClient(EndpointOf(server));

  for (const size_t header_size : {1, 3900, 4096, 20'000}) {
    for (const size_t body_size : {0, 1, 4096, 16'384, 70'000}) {
      std::string body;
      while (body.size() < body_size) absl::StrAppend(&body, body.size() % 7);
      const Outcome reply = Send(*client, {.method = "PUT",
                                           .target = "/",
                                           .headers = {{"Token", std::string(header_size, 't')}},
                                           .body = body});
      CHECK((BodyOf(reply) == body));
    }
  }
  CHECK(server.accepted() == 1);
}

TEST_CASE_METHOD(LoopFixture, "A header that is given twice is sent twice") {
  const auto server = Serve("https", AnswerOk);

  Send(EndpointOf(server),
       {.target = "/", .headers = {{"Impersonate-Group", "a"}, {"Impersonate-Group", "b"}}})
      .IgnoreError();

  CHECK_THAT(server.requests().at(0).head,
             Contains("Impersonate-Group:a\r\n") && Contains("Impersonate-Group:b\r\n"));
}

TEST_CASE_METHOD(LoopFixture, "A redirect is not followed") {
  const auto elsewhere = Serve("https", AnswerOk);
  const auto server = Serve("https", [&](Peer& peer) {
    peer.ReadRequest();
    peer.Reply(307, "moved", "Location: " + elsewhere.Url("https") + "/\r\n");
  });

  CHECK(BodyOf(Send(EndpointOf(server))) == "moved");
  CHECK(elsewhere.accepted() == 0);
}

TEST_CASE_METHOD(LoopFixture, "What cannot be sent fails with its cause") {
  const auto server = Serve("https", AnswerOk);
  CHECK_THAT(ErrorOf(Send({.url = "ftp://127.0.0.1"})), Contains("must start with https://"));
  CHECK_THAT(ErrorOf(Send({.url = "https://a b"})), Contains("no valid host"));
  CHECK_THAT(ErrorOf(Send({.url = "https://127.0.0.1:70000"})), Contains("no valid host and port"));
  CHECK_THAT(ErrorOf(Send(EndpointOf(server), {.target = "/a b"})), Contains("path is not valid"));
  CHECK_THAT(ErrorOf(Send(EndpointOf(server),
                          {.target = "/", .headers = {{"Authorization", "secret\r\nX: y"}}})),
             Contains("line break") && !Contains("secret"));
  CHECK(server.accepted() == 0);
}

TEST_CASE_METHOD(LoopFixture, "A port that nobody listens on is named in the error") {
  const std::string url = Serve("https", AnswerOk).Url("https");

  CHECK_THAT(ErrorOf(Send({.url = url})),
             StartsWith("UNAVAILABLE: " + url.substr(8) + ": connection refused"));
}

}  // namespace
}  // namespace sharder
