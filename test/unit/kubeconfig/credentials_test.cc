#include "sharder/kube/auth/credentials.h"

#include <set>

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "sharder/base/json.h"
#include "sharder/base/text.h"
#include "test/catch.h"
#include "test/sim/network.h"
#include "test/sim/process.h"
#include "test/unit/support/samples.h"

namespace sharder {
namespace {

constexpr const char* kExecVersion = "client.authentication.k8s.io/v1";

struct CredentialsRig {
  void Use(RestConfig config) {
    credentials = std::make_unique<Credentials>(env, std::move(config));
  }

  // The plugin issues "token-1", "token-2" and so on, until `output` says otherwise.
  void UsePlugin(absl::Duration lifetime) {
    env.OnRun([this, lifetime](const Command& command) -> absl::StatusOr<std::string> {
      runs.push_back(command);
      if (output) return *output;
      return PluginOutput({{"token", absl::StrCat("token-", runs.size())},
                           {"expirationTimestamp", FormatTimestamp(env.WallTime() + lifetime)}});
    });
    Use({.endpoint = {.url = "https://eu.test"},
         .exec = ExecPlugin{.api_version = kExecVersion,
                            .command = "login",
                            .provide_cluster_info = true,
                            .install_hint = "install\nlogin"}});
  }

  static std::string PluginOutput(const Json::Members& status) {
    return Json::Object({{"apiVersion", kExecVersion},
                         {"kind", "ExecCredential"},
                         {"status", Json::Object(status)}})
        .text();
  }

  // What a request would be sent with, or the error.
  std::string Token() {
    if (const auto identity = credentials->Current()) return identity->bearer_token;
    std::optional<std::string> result;
    const Handle refresh = credentials->Refresh([&](const absl::Status& status) {
      result = status.ok() ? credentials->Current()->bearer_token : std::string(status.message());
    });
    REQUIRE(world.RunUntil([&] { return result.has_value(); }));
    return result.value_or("");
  }

  sim::World world;
  sim::Network network{world};
  sim::Process env{network, "sharder"};
  std::vector<Command> runs;
  std::optional<absl::StatusOr<std::string>> output;
  std::unique_ptr<Credentials> credentials;
};

TEST_CASE_METHOD(CredentialsRig, "a rotated token file is read within a minute, or after a 401") {
  Use({.token_file = "/token"});
  CHECK_THAT(Token(), Catch::StartsWith("token file /token: "));
  env.files()["/token"] = "\xEF\xBB\xBFone\r\n";
  world.RunFor(absl::Seconds(1));
  CHECK(Token() == "one");

  const auto before = credentials->Current();
  credentials->Invalidate();
  CHECK(credentials->Current() == before);

  env.files()["/token"] = "two";
  world.RunFor(absl::Minutes(1));
  CHECK(Token() == "two");
  env.files()["/token"] = "three";
  credentials->Invalidate();
  CHECK(Token() == "three");
  env.files()["/token"] = "";
  credentials->Invalidate();
  CHECK(Token() == "three");
}

TEST_CASE_METHOD(CredentialsRig, "a half-rotated certificate is not used until its key follows") {
  const absl::Time expiry = absl::FromUnixSeconds(3'000'000'000);
  const auto old = samples::NewKeyPair();
  const auto fresh = samples::NewKeyPair(expiry);
  env.files() = {{"/ca", old.cert_pem}, {"/cert", old.cert_pem}, {"/key", old.key_pem}};
  Use({.ca_file = "/ca", .client_cert_file = "/cert", .client_key_file = "/key"});
  REQUIRE(credentials->Current() != nullptr);

  env.files()["/ca"] = env.files()["/cert"] = fresh.cert_pem;
  credentials->Invalidate();
  CHECK(credentials->Current()->endpoint.client_cert_pem == old.cert_pem);
  CHECK_THAT(env.warnings().at(0), Catch::Contains("does not belong to the certificate"));

  env.files()["/key"] = fresh.key_pem;
  world.RunFor(absl::Seconds(1));
  CHECK(credentials->Current()->endpoint.client_key_pem == fresh.key_pem);
  CHECK(credentials->Current()->endpoint.ca_pem == fresh.cert_pem);
  CHECK(credentials->Current()->expiry == expiry);
}

TEST_CASE_METHOD(CredentialsRig, "a service account token tells its expiry") {
  Use({.token = "e30." + absl::WebSafeBase64Escape(R"({"exp":1900000000})") + ".c2ln"});
  CHECK(credentials->Current()->expiry == absl::FromUnixSeconds(1'900'000'000));
  Use({.token = "not.a.jwt"});
  CHECK_FALSE(credentials->Current()->expiry.has_value());
}

TEST_CASE_METHOD(CredentialsRig, "callers share one run of the plugin, and may cancel") {
  UsePlugin(absl::Hours(1));
  int answers = 0;
  const auto count = [&](const absl::Status& /*status*/) {
    answers += credentials->Current() != nullptr ? 1 : 0;
    credentials->Invalidate();
  };
  const Handle first = credentials->Refresh(count);
  credentials->Refresh(count).reset();
  const Handle third = credentials->Refresh(count);
  world.RunFor(absl::Seconds(1));
  CHECK(answers == 2);
  REQUIRE(runs.size() == 1);
  CHECK(runs[0].env.at(0).first == "KUBERNETES_EXEC_INFO");
  CHECK_THAT(runs[0].env[0].second,
             Catch::Contains(R"({"interactive":false,"cluster":{"server":"https://eu.test"}})"));
}

TEST_CASE_METHOD(CredentialsRig, "a caller may destroy the credentials when it is answered") {
  UsePlugin(absl::Hours(1));
  const Handle first = credentials->Refresh([&](const absl::Status&) { credentials = nullptr; });
  const Handle second = credentials->Refresh([](const absl::Status&) { FAIL("called too late"); });
  CHECK(world.RunUntil([&] { return credentials == nullptr; }));
}

TEST_CASE_METHOD(CredentialsRig,
                 "a token is renewed ahead of its expiry, used or not, with jitter") {
  UsePlugin(absl::Minutes(1));
  CHECK(Token() == "token-1");
  std::set<int64_t> ages;
  for (size_t issued = 1; issued < 20; ++issued) {
    const absl::Duration since = world.now();
    REQUIRE(world.RunUntil([&] { return runs.size() > issued; }, absl::Seconds(46)));
    ages.insert(absl::ToInt64Seconds(world.now() - since));
  }
  CHECK(*ages.begin() >= 29);
  CHECK(ages.size() > 5);
}

TEST_CASE_METHOD(CredentialsRig, "a renewal that fails is tried again while the token lasts") {
  UsePlugin(absl::Minutes(10));
  CHECK(Token() == "token-1");
  output = absl::DeadlineExceededError("too slow");
  REQUIRE(world.RunUntil([&] { return runs.size() == 4; }, absl::Minutes(9)));
  CHECK(Token() == "token-1");
  CHECK(credentials->DescribePluginFailure() == R"(exec plugin "login": too slow)");

  output.reset();
  world.RunFor(absl::Seconds(30));
  CHECK(credentials->Current()->bearer_token == "token-5");
  CHECK(credentials->DescribePluginFailure().empty());
}

TEST_CASE_METHOD(CredentialsRig, "a fleet's plugin is quoted for the admin API, and in no error") {
  UsePlugin(absl::Minutes(10));
  absl::Status failure = absl::UnavailableError("exited");
  failure.SetPayload(kStandardError, absl::Cord("log in first"));
  output = failure;
  CHECK(Token() == R"(exec plugin "login": exited)");
  CHECK(credentials->DescribePluginFailure() == R"(exec plugin "login": exited: log in first)");
}

TEST_CASE_METHOD(CredentialsRig, "rejections run the plugin again, but ever less often") {
  UsePlugin(absl::Hours(1));
  CHECK(Token() == "token-1");
  credentials->Invalidate();
  CHECK(Token() == "token-2");
  for (int i = 0; i < 600; ++i) {
    credentials->Invalidate();
    Token();
    world.RunFor(absl::Milliseconds(100));
  }
  CHECK(runs.size() > 4);
  CHECK(runs.size() < 10);
}

TEST_CASE_METHOD(CredentialsRig,
                 "a plugin whose tokens are born expired is not run for each call") {
  UsePlugin(-absl::Hours(1));
  CHECK(Token() == "token-1");
  CHECK(Token() == "token-1");
  world.RunFor(absl::Hours(1));
  CHECK(runs.size() == 1);
}

TEST_CASE_METHOD(CredentialsRig, "a plugin may issue a client certificate") {
  const auto pair = samples::NewKeyPair();
  UsePlugin(absl::Hours(1));
  output =
      PluginOutput({{"clientCertificateData", pair.cert_pem}, {"clientKeyData", pair.key_pem}});
  CHECK(Token().empty());
  CHECK(credentials->Current()->endpoint.client_key_pem == pair.key_pem);
}

TEST_CASE_METHOD(CredentialsRig, "a failing plugin is named, never quoted, and retried later") {
  const auto [result, message] = GENERATE(table<absl::StatusOr<std::string>, std::string>({
      {absl::NotFoundError("not found"), "not found; install\\x0alogin"},
      {std::string("SECRET"), "is not an ExecCredential"},
      {std::string(R"({"kind":"ExecCredential","apiVersion":"SECRET"})"), "apiVersion: must be"},
      {PluginOutput({{"clientKeyData", "SECRET"}}), "is not PEM"},
      {PluginOutput({}), "must have a token"},
      {PluginOutput({{"token", "SECRET"}, {"expirationTimestamp", "soon"}}), "must be a time"},
  }));
  UsePlugin(absl::Hours(1));
  output = result;
  for (int i = 0; i < 2; ++i) {
    CHECK_THAT(Token(), Catch::StartsWith(R"(exec plugin "login": )") && Catch::Contains(message) &&
                            !Catch::Contains("SECRET"));
  }
  output.reset();
  world.RunFor(absl::Seconds(1));
  CHECK(Token() == "token-2");
}

}  // namespace
}  // namespace sharder
