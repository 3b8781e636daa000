#include "sharder/kube/api_client.h"

#include "sharder/kube/wire/codec.h"
#include "test/unit/kube/connected.h"

namespace sharder {
namespace {

const ApiRequest kGetA{.target = "/api/v1/namespaces/ns/configmaps/a", .accept = Accept::kMetadata};
const ApiRequest kPatchA{.method = "PATCH",
                         .target = kGetA.target,
                         .content_type = kMergePatchType,
                         .body = R"({"metadata": {"labels": {"k": "v"}}})",
                         .timeout = absl::Seconds(5)};

TEST_CASE_METHOD(Connected, "a write tells the server who we are and when to give up") {
  Create("a");
  CHECK(DecodeMetadata(Call(kPatchA)).value().labels == Labels{{"k", "v"}});
  CHECK(sent.at(0).Parameter("fieldManager") == "sharder");
  CHECK(sent.at(0).Parameter("timeout") == "5000ms");
  CHECK(process.counters().requests_by_code == std::map<int, int>{{200, 1}});
}

TEST_CASE_METHOD(Connected, "a refusal becomes a status, and is not retried") {
  using Code = absl::StatusCode;
  const auto expected = GENERATE(table<int, Code>({{400, Code::kInvalidArgument},
                                                   {403, Code::kPermissionDenied},
                                                   {404, Code::kNotFound},
                                                   {409, Code::kAborted},
                                                   {410, Code::kOutOfRange},
                                                   {422, Code::kInvalidArgument},
                                                   {429, Code::kResourceExhausted},
                                                   {302, Code::kUnavailable},
                                                   {503, Code::kUnavailable}}));
  const Handle fault = Answer(sim::StatusResponse(std::get<0>(expected), "no"));
  const absl::Status error = Call(kGetA).status();
  CHECK(error.code() == std::get<1>(expected));
  CHECK(error.message() == "no");
  CHECK(HttpCodeOf(error) == std::get<0>(expected));
  CHECK(sent.size() == 1);
}

TEST_CASE_METHOD(Connected, "an error's message is short, harmless, and quotes no object") {
  const auto message_for = [this](const HttpResponse& reply) {
    const Handle fault = Answer(reply);
    return std::string(Call(kGetA).status().message());
  };
  CHECK(message_for({.code = 502, .content_type = "text/html", .body = "<html>"}) == "HTTP 502");
  CHECK(message_for({.code = 429, .content_type = "text/plain", .body = "Slow down\n"}) ==
        "HTTP 429: Slow down");
  CHECK(message_for(sim::StatusResponse(500, std::string(1 << 20, 'x'))).size() == 1024);
  CHECK_THAT(message_for(sim::StatusResponse(500, "\x1b[2J")), !Catch::Contains("\x1b"));
  CHECK(message_for(sim::StatusResponse(422, R"(patch: Invalid value: "{\"pin\":1}": bad)")) ==
        R"(patch: Invalid value: "...": bad)");
}

TEST_CASE_METHOD(Connected, "Retry-After is passed on, within reason") {
  const absl::Duration asked = GENERATE(absl::Seconds(3), absl::Hours(1000));
  const Handle fault = Answer(HttpResponse{.code = 429, .retry_after = asked});
  CHECK(RetryAfterOf(Call(kGetA).status()) == std::min(asked, kMaxRetryAfter));
}

TEST_CASE_METHOD(Connected, "a request with no reply ends at its deadline") {
  const Handle partition = network.Partition("", "");
  CHECK(absl::IsDeadlineExceeded(Call(kPatchA).status()));
  CHECK(world.now() == absl::Seconds(5));
  CHECK(process.counters().requests_by_code == std::map<int, int>{{0, 1}});
}

TEST_CASE_METHOD(Connected, "a closed write gate holds back writes and lets reads through") {
  Create("a");
  client->SetWriteGate([] { return false; });
  CHECK(absl::IsCancelled(Call(kPatchA).status()));
  CHECK(sent.empty());
  CHECK(Call(kGetA).ok());
}

struct WithTokenFile : Connected {
  WithTokenFile() {
    Create("a");
    Rotate("first");
    client = ApiClient::Create(process, {.endpoint = {server.url()}, .token_file = "/token"});
    REQUIRE(Call(kGetA).ok());
    world.RunFor(absl::Seconds(5));
    sent.clear();
  }
  void Rotate(const std::string& token) {
    process.files()["/token"] = token;
    server.RequireToken(token);
  }
};

TEST_CASE_METHOD(WithTokenFile, "a token that was rotated on disk is read again on a 401") {
  Rotate("second");
  CHECK(Call(kPatchA).ok());
  CHECK(sent.back().Header("Authorization") == "Bearer second");
}

TEST_CASE_METHOD(WithTokenFile, "a 401 is retried only once") {
  server.RequireToken("unknown");
  CHECK(absl::IsUnauthenticated(Call(kGetA).status()));
  CHECK(sent.size() == 2);
}

TEST_CASE_METHOD(WithTokenFile, "the retry after a 401 asks the precondition again") {
  Rotate("second");
  ApiRequest move = kPatchA;
  move.precondition = [this] { return sent.empty(); };
  CHECK(absl::IsCancelled(Call(move).status()));
  CHECK(sent.size() == 1);
}

TEST_CASE_METHOD(Connected, "a missing token file does not read as a missing object") {
  client = ApiClient::Create(process, {.endpoint = {server.url()}, .token_file = "/token"});
  CHECK(absl::IsUnauthenticated(Call(kGetA).status()));
}

struct WithPlugin : Connected {
  WithPlugin() {
    Create("a");
    process.OnRun([this](const Command&) -> absl::StatusOr<std::string> {
      ++runs;
      if (!works) return absl::UnavailableError("the token service is down");
      return Json::Object({{"apiVersion", plugin.api_version},
                           {"kind", "ExecCredential"},
                           {"status", Json::Object({{"token", absl::StrCat("token-", runs)}})}})
          .text();
    });
    client = ApiClient::Create(process, {.endpoint = {server.url()}, .exec = plugin});
    REQUIRE(Call(kGetA).ok());
  }
  void BreakConnection() {
    const Handle fault = Answer(absl::UnavailableError("connection reset"));
    REQUIRE(absl::IsUnavailable(Call(kGetA).status()));
  }

  const ExecPlugin plugin{.api_version = "client.authentication.k8s.io/v1", .command = "login"};
  bool works = true;
  int runs = 0;
};

TEST_CASE_METHOD(WithPlugin, "a broken connection leaves a token in use until there is a new one") {
  works = false;
  BreakConnection();
  for (int i = 0; i < 3; ++i) {
    REQUIRE(Call(kPatchA).ok());
    CHECK(sent.back().Header("Authorization") == "Bearer token-1");
    world.RunFor(absl::Seconds(10));
  }

  works = true;
  const int failed_runs = runs - 1;
  CHECK(failed_runs > 0);
  world.RunFor(absl::Minutes(1));
  CHECK(Call(kPatchA).ok());
  CHECK(sent.back().Header("Authorization") == absl::StrCat("Bearer token-", failed_runs + 2));
}

TEST_CASE_METHOD(WithPlugin, "a 401 ends a token's use, also after a broken connection") {
  works = false;
  BreakConnection();
  server.RequireToken("unknown");
  sent.clear();
  for (int i = 0; i < 2; ++i) {
    CHECK_THAT(std::string(Call(kGetA).status().message()), Catch::Contains("service is down"));
  }
  CHECK(sent.size() == 1);
}

TEST_CASE_METHOD(WithPlugin, "connections that keep breaking run the plugin ever less often") {
  while (world.now() < absl::Minutes(1)) {
    BreakConnection();
    world.RunFor(absl::Milliseconds(100));
  }
  CHECK(runs > 4);
  CHECK(runs < 10);
}

}  // namespace
}  // namespace sharder
