#include "sharder/serve/endpoints.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "test/unit/loopback/fixture.h"

namespace sharder {
namespace {

class ServerFixture : public LoopFixture {
 public:
  void Listen(RequestHandler handler, ServerOptions options = {}) {
    options.address.host = "127.0.0.1";
    auto listening = HttpServer::Listen(loop, EventLoop::reactor(), options, std::move(handler));
    REQUIRE(listening.ok());
    server = *std::move(listening);
    client = loop.NewHttpClient(
        {.url = (options.tls ? "https://" : "http://") + server->address().ToString(),
         .insecure_skip_tls_verify = true});
  }
  void ListenForProbes(const ServerOptions& options = {}) {
    Listen(HealthHandler([this] { return ready; }), options);
  }

  static HttpRequest RequestFor(const std::string& target, const std::string& token) {
    HttpRequest request{.target = target};
    if (!token.empty()) request.headers = {{"Authorization", "Bearer " + token}};
    return request;
  }
  // "200 ok"
  std::string Get(const std::string& target, const std::string& token = "") {
    const Outcome reply = Send(*client, RequestFor(target, token));
    return reply.ok() ? absl::StrCat(reply->code, " ", reply->body) : ErrorOf(reply);
  }

  // All that the server says to `bytes` before it hangs up.
  std::string Say(const std::string& bytes) {
    const auto peer = Peer::ConnectTo(server->address().port.value_or(0));
    peer->Write(bytes);
    RunUntil([&] { return peer->HungUp(); });
    return peer->ReadToEnd();
  }

  bool ready = false;
  std::unique_ptr<HttpServer> server;
  std::unique_ptr<HttpClient> client;
};

TEST_CASE_METHOD(ServerFixture, "A replica is healthy at once, and ready later") {
  ListenForProbes();
  CHECK(Get("/healthz") == "200 ok");
  CHECK_THAT(Get("/readyz"), StartsWith("503 The control cluster"));
  CHECK_THAT(Get("/metrics"), StartsWith("404"));

  ready = true;
  CHECK(Get("/readyz?verbose") == "200 ok");
}

TEST_CASE_METHOD(ServerFixture, "A port in use is one clear line") {
  ListenForProbes();

  CHECK(HttpServer::Listen(loop, EventLoop::reactor(), {.address = server->address()}, nullptr)
            .status()
            .message() ==
        "cannot listen on " + server->address().ToString() + ": Address already in use");
}

TEST_CASE_METHOD(ServerFixture, "The server answers what is not a plain GET, and hangs up") {
  ListenForProbes();

  CHECK_THAT(Say("HEAD /healthz HTTP/1.0\r\n\r\n"),
             StartsWith("HTTP/1.1 200") && Catch::EndsWith("\r\n\r\n"));
  CHECK_THAT(Say("GET /a HTTP/1.1\r\n\r\nGET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n"),
             StartsWith("HTTP/1.1 404") && Catch::EndsWith("ok"));
  CHECK_THAT(Say("POST /healthz HTTP/1.1\r\nContent-Length: 5\r\n\r\n"),
             StartsWith("HTTP/1.1 405"));
  CHECK_THAT(Say("\x16\x03\x01 hello\r\n\r\n"), StartsWith("HTTP/1.1 400"));
  CHECK_THAT(Say("GET /healthz HTTP/1.1\r\nX: " + std::string(40'000, 'x')), !Contains("200"));
  CHECK(Get("/healthz") == "200 ok");
}

TEST_CASE_METHOD(ServerFixture, "A client that falls silent is dropped") {
  const absl::Duration brief = absl::Milliseconds(50);
  ListenForProbes({.tls = GENERATE(false, true), .timeout = brief, .idle_timeout = brief});

  CHECK(Say("").empty());
  CHECK_THAT(Say("GET /hea"), !Contains("HTTP"));
  Say("GET /healthz HTTP/1.1\r\n\r\n");
}

TEST_CASE_METHOD(ServerFixture, "Silent clients neither pile up nor lock a probe out") {
  ListenForProbes({.timeout = absl::Hours(1), .max_connections = 4});
  std::vector<std::unique_ptr<Peer>> silent(20);
  for (auto& peer : silent) peer = Peer::ConnectTo(server->address().port.value_or(0));

  CHECK(Get("/healthz") == "200 ok");

  RunUntil([&] { return silent[16]->HungUp(); });
  CHECK(silent[0]->HungUp());
  CHECK_FALSE(silent[17]->HungUp());
}

// An API server that knows the tokens "reader" and "nobody", and lets the first read.
void ReviewTokens(Peer& peer) {
  while (peer.ReadRequest()) {
    const auto mentions = [&](const char* text) {
      return absl::StrContains(peer.request().body, text);
    };
    if (mentions("hang")) continue;
    if (mentions("outage")) {
      peer.Reply(403, R"({"kind":"Status","message":"the sharder may not"})");
    } else if (mentions("SubjectAccessReview")) {
      peer.Reply(201, mentions("reader") ? R"({"status":{"allowed":true}})" : R"({"status":{}})");
    } else if (mentions("reader") || mentions("nobody")) {
      peer.Reply(201, absl::StrCat(R"({"status":{"authenticated":true,"user":{"username":")",
                                   mentions("reader") ? "reader" : "nobody",
                                   R"(","uid":"1","groups":["g"],"extra":{"k":["v"]}}}})"));
    } else {
      peer.Reply(201, R"({"status":{"user":{}}})");
    }
  }
}

class MetricsFixture : public ServerFixture {
 public:
  MetricsFixture() {
    Listen(MetricsHandler([] { return "figures"; }, &authorizer, log), {.tls = true});
  }
  ~MetricsFixture() { server.reset(); }

  LoopbackServer api = Serve("https", ReviewTokens);
  std::shared_ptr<ApiClient> api_client = ApiClient::Create(loop, {.endpoint = EndpointOf(api)});
  Authorizer authorizer{*api_client};
};

TEST_CASE_METHOD(ServerFixture, "Plain metrics are open to all") {
  Listen(MetricsHandler([] { return "figures"; }, nullptr, log));

  CHECK(Get("/metrics") == "200 figures");
  CHECK_THAT(Get("/"), StartsWith("404"));
}

TEST_CASE_METHOD(MetricsFixture, "Secure metrics are for those whom the API server allows") {
  CHECK_THAT(Get("/metrics"), StartsWith("401"));
  CHECK(api.requests().empty());

  for (int scrape = 0; scrape < 3; ++scrape) {
    CHECK(Get("/metrics", "reader") == "200 figures");
    CHECK_THAT(Get("/metrics", "nobody"), StartsWith("403") && Contains(R"(/metrics to "nobody")"));
    CHECK_THAT(Get("/metrics", "forged\\\""), StartsWith("401"));
  }

  const std::vector<Received> reviews = api.requests();
  REQUIRE(reviews.size() == 5);
  CHECK_THAT(reviews[0].head, StartsWith("POST /apis/authentication.k8s.io/v1/tokenreviews"));
  CHECK_THAT(reviews[1].body,
             Contains(R"({"user":"reader","uid":"1","groups":["g"],"extra":{"k":["v"]},)"
                      R"("nonResourceAttributes":{"verb":"get","path":"/metrics"}})"));
}

TEST_CASE_METHOD(MetricsFixture, "A review that fails denies, is logged, and is not remembered") {
  CHECK_THAT(Get("/metrics", "outage"), StartsWith("500") && !Contains("may not"));
  CHECK_THAT(logged, Contains("cannot create tokenreviews") && !Contains("outage"));

  CHECK_THAT(Get("/metrics", "outage"), StartsWith("500"));
  CHECK(api.requests().size() == 2);
}

TEST_CASE_METHOD(MetricsFixture, "Reviews under way are bounded, and known readers need none") {
  REQUIRE(Get("/metrics", "reader") == "200 figures");
  std::vector<Handle> reviews(Authorizer::kMaxReviews);
  for (Handle& review : reviews) review = authorizer.Authorize("Bearer hang", [](const auto&) {});

  CHECK_THAT(Get("/metrics", "nobody"), StartsWith("429"));
  CHECK(Get("/metrics", "reader") == "200 figures");

  reviews.clear();
  CHECK_THAT(Get("/metrics", "nobody"), StartsWith("403"));
}

}  // namespace
}  // namespace sharder
