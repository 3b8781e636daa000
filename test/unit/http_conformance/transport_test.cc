#include <algorithm>
#include <future>
#include <list>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "test/unit/loopback/fixture.h"

namespace sharder {
namespace {

HttpRequest Patch() { return {.method = "PATCH", .target = "/object", .body = "{}"}; }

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

TEST_CASE_METHOD(LoopFixture, "A reply says how long its connection took to open") {
  constexpr absl::Duration kHandshakeDelay = absl::Milliseconds(30);
  const LoopbackServer server([&](Peer& peer) {
    absl::SleepFor(kHandshakeDelay);
    if (peer.AcceptTls(certificate)) AnswerOk(peer);
  });
  const auto client = loop.NewHttpClient(EndpointOf(server));

  CHECK(Send(*client).value().connecting >= kHandshakeDelay);
  CHECK(Send(*client).value().connecting == absl::ZeroDuration());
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

TEST_CASE_METHOD(LoopFixture, "Requests in turn share a connection, and requests at once do not") {
  const std::string scheme = GENERATE("http", "https");
  const auto server = Serve(scheme, AnswerOk);
  auto client = loop.NewHttpClient(EndpointOf(server, scheme));

  int left = 20;
  Handle request;
  HttpCallback next = [&](const Outcome& reply) {
    CHECK(BodyOf(reply) == "ok");
    if (--left > 0) request = client->Send(Patch(), next);
  };
  request = client->Send(Patch(), next);
  RunUntil([&] { return left == 0; });
  CHECK(server.accepted() == 1);

  std::list<Pending> burst(5);
  for (Pending& pending : burst) pending.handle = client->Send(Patch(), pending.Callback());
  for (Pending& pending : burst) CHECK(BodyOf(Await(pending)) == "ok");
  CHECK(server.accepted() == 5);

  burst.clear();
  request.reset();
  client.reset();
  RunUntil([&] { return server.closed() == 5; });
}

TEST_CASE_METHOD(LoopFixture, "With connections as many as in a fleet, a client keeps one spare") {
  const auto server = Serve("http", AnswerOk);
  const auto client = loop.NewHttpClient(EndpointOf(server, "http"));
  std::list<Pending> burst(320);
  for (Pending& pending : burst) pending.handle = client->Send(Patch(), pending.Callback());
  RunUntil([&] {
    return std::all_of(burst.begin(), burst.end(), [](auto& p) { return p.outcome.has_value(); });
  });

  // Without the rule, the last one would be closed along with the others.
  RunUntil([&] { return server.closed() >= 319; });
  CHECK(BodyOf(Send(*client, Patch())) == "ok");
  CHECK(server.accepted() == 320);
}

TEST_CASE_METHOD(LoopFixture, "A write does not go to a connection that the server has closed") {
  const std::string scheme = GENERATE("http", "https");
  const std::string headers = GENERATE("", "Connection: close\r\n");
  const auto server = Serve(scheme, [&](Peer& peer) {
    peer.ReadRequest();
    peer.Reply(200, "ok", headers);
  });
  const auto client = loop.NewHttpClient(EndpointOf(server, scheme));

  for (int i = 1; i <= 10; ++i) {
    CHECK(BodyOf(Send(*client, Patch())) == "ok");
    RunUntil([&] { return server.closed() == i; });
  }
  CHECK(server.requests().size() == 10);
}

TEST_CASE_METHOD(LoopFixture,
                 "When the server reads a request and hangs up, only a GET is resent") {
  const std::string scheme = GENERATE("http", "https");
  const auto server = Serve(scheme, [](Peer& peer) {
    peer.ReadRequest();
    peer.Reply(200, "ok");
    peer.ReadRequest();
  });
  const auto client = loop.NewHttpClient(EndpointOf(server, scheme));
  REQUIRE(Send(*client).ok());

  CHECK(BodyOf(Send(*client)) == "ok");
  CHECK(server.requests().size() == 3);

  CHECK_THAT(ErrorOf(Send(*client, Patch())), Contains("the server closed the connection"));
  CHECK(server.requests().size() == 4);
  CHECK(server.accepted() == 2);
}

TEST_CASE_METHOD(LoopFixture, "The deadline ends a request wherever it hangs, and its connection") {
  const auto [script, awaited] = GENERATE(table<std::function<void(Peer&)>, std::string>({
      {[](Peer& peer) { peer.ReadToEnd(); }, "a connection"},
      {[](Peer& peer) {
         if (peer.AcceptTls(certificate)) NeverAnswer(peer);
       },
       "a reply"},
      {[](Peer& peer) {
         if (!peer.AcceptTls(certificate) || !peer.ReadRequest() || !peer.StartChunks()) return;
         while (peer.WriteChunk("drip")) absl::SleepFor(absl::Milliseconds(10));
       },
       "the rest of the reply"},
  }));
  const LoopbackServer server(script);

  // A busy machine needs more time to get as far as the hang.
  std::string error;
  for (absl::Duration time = absl::Milliseconds(100);
       time < absl::Minutes(1) && !absl::EndsWith(error, awaited); time *= 2) {
    error = ErrorOf(Send(EndpointOf(server), {.target = "/", .deadline = loop.Now() + time}));
    REQUIRE_THAT(error, StartsWith("DEADLINE_EXCEEDED"));
  }

  CHECK_THAT(error, Contains("timed out waiting for " + awaited));
  RunUntil([&] { return server.closed() == server.accepted(); });
}

TEST_CASE_METHOD(LoopFixture, "A process that was frozen past the deadline sends nothing more") {
  const std::string scheme = GENERATE("http", "https");
  const bool pooled = GENERATE(false, true);
  const auto server = Serve(scheme, AnswerOk);
  const auto client = loop.NewHttpClient(EndpointOf(server, scheme));
  if (pooled) REQUIRE(Send(*client).ok());

  // The request is accepted in time. The loop then stands still before it can be written.
  Pending pending;
  const Handle start = loop.After(absl::ZeroDuration(), [&] {
    HttpRequest request = Patch();
    request.deadline = loop.Now() + absl::Milliseconds(50);
    pending.handle = client->Send(request, pending.Callback());
    absl::SleepFor(absl::Milliseconds(60));
  });

  CHECK(absl::IsDeadlineExceeded(Await(pending).status()));
  RunUntil([&] { return server.closed() == server.accepted(); });
  CHECK(server.requests().size() == (pooled ? 1 : 0));
}

TEST_CASE_METHOD(LoopFixture, "A handshake that ends after the deadline is followed by nothing") {
  std::promise<void> frozen;
  const LoopbackServer server([&](Peer& peer) {
    frozen.get_future().wait_for(std::chrono::minutes(1));
    if (peer.AcceptTls(certificate)) AnswerOk(peer);
  });
  const Instant deadline = loop.Now() + absl::Milliseconds(500);
  Pending pending;
  pending.handle =
      loop.NewHttpClient(EndpointOf(server))
          ->Send({.method = "DELETE", .target = "/", .deadline = deadline}, pending.Callback());
  RunUntil([&] { return server.accepted() == 1 || pending.outcome; });

  // After a callback that took long, the loop gives I/O its turn before the next timer.
  const Handle freeze = loop.After(absl::Milliseconds(5), [&] {
    frozen.set_value();
    absl::SleepFor(deadline - loop.Now());
  });

  CHECK(absl::IsDeadlineExceeded(Await(pending).status()));
  RunUntil([&] { return server.closed() == server.accepted(); });
  CHECK(server.requests().empty());
}

TEST_CASE_METHOD(LoopFixture, "A stream hands over each piece as it arrives") {
  const std::string scheme = GENERATE("http", "https");
  std::promise<void> first_seen;
  const auto server = Serve(scheme, [&](Peer& peer) {
    peer.ReadRequest();
    peer.StartChunks();
    peer.WriteChunk("first");
    first_seen.get_future().wait_for(std::chrono::minutes(1));
    peer.WriteChunk(" and second");
    peer.WriteChunk("");
  });

  std::string data;
  Pending pending;
  // The client is gone at once, and the request goes on.
  pending.handle =
      loop.NewHttpClient(EndpointOf(server, scheme))
          ->Stream(
              {.target = "/", .max_reply_bytes = 1},
              [&](absl::string_view piece) { absl::StrAppend(&data, piece); }, pending.Callback());
  RunUntil([&] { return data == "first"; });
  first_seen.set_value();

  CHECK(BodyOf(Await(pending)).empty());
  CHECK(data == "first and second");
}

TEST_CASE_METHOD(LoopFixture, "A stream that is refused yields the refusal whole") {
  const auto server = Serve("https", [](Peer& peer) {
    peer.ReadRequest();
    peer.Reply(403, "forbidden");
  });
  Pending pending;
  pending.handle =
      loop.NewHttpClient(EndpointOf(server))
          ->Stream(
              {.target = "/"}, [](absl::string_view) { FAIL_CHECK("data"); }, pending.Callback());

  CHECK(BodyOf(Await(pending)) == "forbidden");
}

TEST_CASE_METHOD(LoopFixture, "A flood on one stream holds up no other request") {
  const auto flood = Serve("https", [](Peer& peer) {
    peer.ReadRequest();
    peer.StartChunks();
    while (peer.WriteChunk(std::string(10'000, 'x'))) {
    }
  });
  const auto calm = Serve("https", AnswerOk);
  size_t flooded = 0;
  Pending stream;
  stream.handle = loop.NewHttpClient(EndpointOf(flood))
                      ->Stream(
                          {.target = "/"},
                          [&](absl::string_view piece) {
                            flooded += piece.size();
                            if (calm.closed() == 1) stream.handle.reset();
                          },
                          stream.Callback());
  RunUntil([&] { return flooded > 2'000'000; });

  CHECK(BodyOf(Send(EndpointOf(calm))) == "ok");

  RunUntil([&] { return flood.closed() == 1; });
  CHECK_FALSE(stream.outcome);
}

TEST_CASE_METHOD(LoopFixture, "A reply without end is refused") {
  const std::string scheme = GENERATE("http", "https");
  const std::string start =
      GENERATE("HTTP/1.1 200 OK\r\nX-Endless: ", "HTTP/1.1 200 OK\r\n\r\n",
               "HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n",
               "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
               "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n7fffff00\r\n",
               "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n-2\r\n");
  CAPTURE(scheme, start);
  const auto server = Serve(scheme, [&](Peer& peer) {
    peer.ReadRequest();
    peer.Write(start);
    const std::string megabyte(1 << 20, 'x');
    for (int i = 0; i < 128 && peer.Write(megabyte);) ++i;
  });

  CHECK_THAT(ErrorOf(Send(EndpointOf(server, scheme), {.target = "/", .max_reply_bytes = 1000})),
             StartsWith("RESOURCE_EXHAUSTED"));
}

TEST_CASE_METHOD(LoopFixture, "The limit on a reply is exact") {
  const auto server = Serve("https", AnswerOk);
  CHECK(BodyOf(Send(EndpointOf(server), {.target = "/", .max_reply_bytes = 2})) == "ok");
  CHECK_THAT(ErrorOf(Send(EndpointOf(server), {.target = "/", .max_reply_bytes = 1})),
             StartsWith("RESOURCE_EXHAUSTED"));
}

TEST_CASE_METHOD(LoopFixture, "A reply that is cut short or garbled is an error") {
  const std::string scheme = GENERATE("http", "https");
  const auto [bytes, error] = GENERATE(table<std::string, std::string>({
      {"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf", "closed the connection"},
      {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n", "closed the connection"},
      {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", "not valid HTTP"},
      {"SSH-2.0\r\n\r\n", "not valid HTTP"},
  }));
  const auto server = Serve(scheme, [bytes = bytes](Peer& peer) {
    peer.ReadRequest();
    peer.Write(bytes);
  });

  CHECK_THAT(ErrorOf(Send(EndpointOf(server, scheme))),
             StartsWith("UNAVAILABLE") && Contains(error));
}

TEST_CASE_METHOD(LoopFixture, "Requests cancelled at every stage leave no callback and no socket") {
  const bool proxied = GENERATE(false, true);
  const auto server = Serve(proxied ? "http" : "https", NeverAnswer);
  Endpoint endpoint = EndpointOf(server);
  if (proxied) endpoint.proxy_url = server.Url("http");
  const auto client = loop.NewHttpClient(endpoint);
  const auto descriptors = CountEntries("/proc/self/fd");

  for (int turns = 0; turns < 60; ++turns) {
    Handle request = client->Send(Patch(), [](const Outcome&) { FAIL_CHECK("called back"); });
    for (int turn = 0; turn < turns; ++turn) {
      const Handle pause = loop.After(absl::Microseconds(turn), [this] { loop.Quit(); });
      loop.Run();
    }
  }

  RunUntil([&] { return CountEntries("/proc/self/fd") == descriptors; });
  CHECK(server.accepted() > 0);
}

}  // namespace
}  // namespace sharder
