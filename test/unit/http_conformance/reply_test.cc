// A reply arrives whole or as a stream, in bounded memory, or else is an error.

#include <future>

#include "absl/strings/str_cat.h"
#include "test/unit/loopback/fixture.h"

namespace sharder {
namespace {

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

TEST_CASE_METHOD(LoopFixture, "A proxy's answer without end is refused") {
  const LoopbackServer proxy([](Peer& peer) {
    peer.ReadRequest();
    peer.Write("HTTP/1.1 200 OK\r\nX-Endless: ");
    const std::string megabyte(1 << 20, 'x');
    for (int i = 0; i < 128 && peer.Write(megabyte);) ++i;
  });

  CHECK_THAT(ErrorOf(Send({.url = "https://api.test", .proxy_url = proxy.Url("http")})),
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

}  // namespace
}  // namespace sharder
