#include "sharder/config/settings.h"

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "sharder/kube/config/identity.h"
#include "test/catch.h"
#include "test/unit/support/samples.h"

namespace sharder {
namespace {

using samples::ErrorOf;

struct Launch {
  absl::StatusOr<Settings> With(absl::string_view command_line) const {
    return LoadSettings(absl::StrSplit(command_line, ' ', absl::SkipEmpty()),
                        samples::HostWith(files, variables), "1.2.3");
  }
  absl::StatusOr<Settings> WithFile(std::string config, const std::string& flags = "") {
    files["/c.yaml"] = std::move(config);
    return With("--config /c.yaml " + flags);
  }

  std::map<std::string, std::string> files = {
      {"/control", samples::KubeconfigWith("server: https://control", "token: abc")},
      {"/other", samples::KubeconfigWith("server: https://other", "token: abc")}};
  std::map<std::string, std::string> variables = {{"KUBECONFIG", "/control"}};
};

TEST_CASE_METHOD(Launch,
                 "no file, an empty one, null sections and the sample all give the defaults") {
  const std::string sample = ReadLocalFile(SHARDER_SOURCE_DIR "/config/sharder.yaml", 9999).value();
  const int way = GENERATE(0, 1, 2, 3);
  const std::string texts[] = {"", "leaderElection:\nwebhook: {config: null}\nmetrics: {}", sample};
  const Settings settings = (way == 3 ? With("") : WithFile(texts[way])).value();
  const SharderOptions& options = settings.sharder;
  CHECK(options.control_cluster.endpoint.url == "https://control");
  REQUIRE(options.election.has_value());
  const ElectionConfig election = options.election.value_or(ElectionConfig());
  CHECK(election.ns + "/" + election.name == "sharding-system/sharder");
  CHECK(election.lease_duration == absl::Seconds(15));
  CHECK(election.renew_deadline == absl::Seconds(10));
  CHECK(election.retry_period == absl::Seconds(2));
  CHECK(options.default_namespace_selector.ToString() ==
        "kubernetes.io/metadata.name notin (kube-system,sharding-system)");
  CHECK(options.sync_period == absl::Minutes(5));
  CHECK(options.concurrent_moves == 100);
  CHECK(options.qps == 0);
  CHECK_FALSE(options.fleet.enabled());
  CHECK(settings.health == HostPort{"", 8081});
  CHECK(settings.metrics == HostPort{"", 8080});
  CHECK(settings.admin == HostPort{"127.0.0.1", 8082});
  CHECK(settings.metrics_secure);
  CHECK(settings.shutdown_timeout == absl::Seconds(15));
  CHECK(settings.notes.size() == (way == 0 ? 1 : 0));  // An empty file may be an accident.
}

TEST_CASE_METHOD(Launch, "every field of the webhook sharder's config is accepted") {
  const Settings settings = WithFile(R"(
apiVersion: config.sharding.timebertt.dev/v1alpha1
kind: SharderConfig
clientConnection: {kubeconfig: /other, qps: 2.5, burst: 7, contentType: a, acceptContentTypes: b}
leaderElection: {leaderElect: yes, resourceLock: leases, resourceName: a.b, resourceNamespace: ops,
                 leaseDuration: 1m, renewDeadline: 0m30s, retryPeriod: 0s}
debugging: {enableProfiling: true, enableContentionProfiling: false}
health: {bindAddress: "[::1]:1"}
metrics: {bindAddress: 0}
controller: {sharder: {syncPeriod: 1h30m, concurrentMoves: 1_000}}
webhook:
  server: {certDir: /tls, certName: a, keyName: b}
  config:
    annotations: {a/b: c}
    clientConfig: {url: a, caBundle: b, service: {namespace: a, name: b, path: /c, port: 443}}
    namespaceSelector: {matchLabels: {sharded: true}}
gracefulShutDown: -1s
)")
                                .value();
  const SharderOptions& options = settings.sharder;
  const ElectionConfig election = options.election.value_or(ElectionConfig());
  CHECK(options.control_cluster.endpoint.url == "https://other");
  CHECK(options.qps == 2.5);
  CHECK(options.burst == 7);
  CHECK(election.ns + "/" + election.name == "ops/a.b");
  CHECK(election.lease_duration == absl::Minutes(1));
  CHECK(election.renew_deadline == absl::Seconds(30));
  CHECK(election.retry_period == absl::Seconds(2));
  CHECK(settings.health == HostPort{"::1", 1});
  CHECK_FALSE(settings.metrics.has_value());
  CHECK(options.sync_period == absl::Minutes(90));
  CHECK(options.concurrent_moves == 1000);
  CHECK(options.default_namespace_selector.ToString() == "sharded in (true)");
  CHECK(settings.shutdown_timeout == absl::InfiniteDuration());
  REQUIRE(settings.notes.size() == 1);
  CHECK_THAT(settings.notes[0], Catch::Contains("debugging, webhook.server, webhook.config.annot"));
}

TEST_CASE_METHOD(Launch, "the config file and a kubeconfig read the same however they were saved") {
  const std::string ca = samples::NewKeyPair().cert_pem;
  const std::string kubeconfig = samples::KubeconfigWith(
      "server: https://other, certificate-authority: ca.crt", "tokenFile: token");
  for (const auto& [way, config] :
       samples::Savings("clientConnection:\n  kubeconfig: /other\ncontroller:\n  sharder:\n    "
                        "syncPeriod: 7m")) {
    CAPTURE(way);
    files["/other"] = samples::Savings(kubeconfig).at(way);
    files["/ca.crt"] = samples::Savings(ca).at(way);
    files["/token"] = samples::Savings("abc").at(way);

    const SharderOptions options = WithFile(config).value().sharder;
    CHECK(options.sync_period == absl::Minutes(7));
    const Identity identity =
        ReadIdentity(samples::HostWith(files), options.control_cluster).value();
    CHECK(identity.endpoint == Endpoint{.url = "https://other", .ca_pem = ca});
    CHECK(identity.bearer_token == "abc");
  }
}

TEST_CASE_METHOD(Launch, "an empty namespace selector selects every namespace") {
  const auto settings = WithFile("webhook: {config: {namespaceSelector: {}}}");
  CHECK(settings.value().sharder.default_namespace_selector.requirements.empty());
}

TEST_CASE_METHOD(Launch, "a bad config gets one line with the file, the field and the fix") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"\nleaderElecton: {}",
       R"(line 2: leaderElecton: unknown field; did you mean "leaderElection"?)"},
      {"gracefulShutdownTimeout: 1s", R"(did you mean "gracefulShutDown"?)"},
      {"controller: {sharder: {sync_period: 1m}}", R"(did you mean "syncPeriod"?)"},
      {"health: {port: 1}", R"(health.port: unknown field; use one of "bindAddress")"},
      {"\"\\e[2J\": 1", "\\x1b[2J: unknown field"},
      {"kind: Config\nusers: []", "kind: must be SharderConfig"},
      {"apiVersion: v1", "must be config.sharding.timebertt.dev/v1alpha1"},
      {"- a", "must be a map"},
      {"metrics: ':8080'", "metrics: must be a map"},
      {"metrics: {bindAddress: 8080}", R"(metrics.bindAddress: "8080" is not an address)"},
      {"controller: {sharder: {syncPeriod: 300}}", "must be a duration with a unit"},
      {"controller: {sharder: {syncPeriod: -1s}}", "must be from 10ms"},
      {"gracefulShutDown: inf", "must be a duration with a unit"},
      {"controller: {sharder: {concurrentMoves: 0}}", "must be a number from 1 to 100000"},
      {"controller: {sharder: {concurrentMoves: 1.5}}", "must be a whole number"},
      {"clientConnection: {qps: nan}", "must be a number"},
      {"leaderElection: {leaseDuration: 5s}", "renewDeadline: is 10s; make it shorter"},
      {"leaderElection: {retryPeriod: 9s}", "retryPeriod: is 9s"},
      {"leaderElection: {resourceName: A/b}", "must be a Lease's name"},
      {"leaderElection: {resourceLock: configmaps}", "must be leases"},
      {"webhook: {config: {namespaceSelector: {matchLabel: {a: b}}}}", R"(mean "matchLabels"?)"},
      {"webhook: {config: {namespaceSelector: {matchExpressions: [{key: a, operator: in}]}}}",
       "namespaceSelector: matchExpressions[0]: unknown operator"},
  }));
  CHECK_THAT(ErrorOf(WithFile(text)),
             Catch::StartsWith("/c.yaml: ") && Catch::Contains(message) && !Catch::Contains("\n"));
}

TEST_CASE_METHOD(Launch, "flags override the environment, and both override the file") {
  const std::string file =
      "{leaderElection: {leaderElect: true}, health: {bindAddress: ':1'}, "
      "clientConnection: {kubeconfig: /missing}}";
  variables["LEADER_ELECT"] = "false";
  const Settings settings =
      WithFile(file, "--kubeconfig=/other --health-probe-bind-address :2").value();
  CHECK(settings.sharder.control_cluster.endpoint.url == "https://other");
  CHECK(settings.health == HostPort{"", 2});
  CHECK_FALSE(settings.sharder.election.has_value());
  CHECK(WithFile(file, "--leader-elect --kubeconfig /other").value().sharder.election.has_value());
  variables["LEADER_ELECT"] = "nope";
  CHECK(ErrorOf(With("")) == R"(LEADER_ELECT: "nope" is neither true nor false)");
}

TEST_CASE_METHOD(Launch, "a switch takes its value in both ways, and the last one counts") {
  CHECK_FALSE(With("--metrics-secure=false").value().metrics_secure);
  CHECK_FALSE(With("--metrics-secure false").value().metrics_secure);
  CHECK(With("--metrics-secure=false --metrics-secure").value().metrics_secure);
  CHECK_FALSE(With("--kubeconfig= --metrics-secure=0").value().metrics_secure);
}

TEST_CASE_METHOD(Launch, "the log flags are zap's") {
  const LogSettings devel = With("--zap-devel").value().log;
  CHECK((devel.console && devel.level == LogLevel::kDebug));
  const LogSettings mixed =
      With("--zap-encoder=json --zap-log-level=ERROR --zap-devel").value().log;
  CHECK((!mixed.console && mixed.level == LogLevel::kError));
  CHECK(With("--zap-log-level 3").value().log.level == LogLevel::kDebug);
  CHECK(With("--zap-time-encoding=millis").value().log.time == LogSettings::Time::kMillis);
  CHECK(With("--zap-stacktrace-level=panic").value().notes.size() == 1);
}

TEST_CASE_METHOD(Launch, "help and version need no cluster") {
  files.clear();
  CHECK(With(GENERATE("--version", "--version=raw")).value().output == "sharder 1.2.3\n");
  CHECK_THAT(With("--config=/missing -h").value().output, Catch::Contains("--workload-secrets"));
}

TEST_CASE_METHOD(Launch, "a bad flag gets one line with the fix") {
  const auto [flags, message] = GENERATE(table<std::string, std::string>({
      {"--kubconfig=SECRET", R"(unknown flag "--kubconfig"; did you mean --kubeconfig?)"},
      {"-kubeconfig /other", "did you mean --kubeconfig?"},
      {"--frobnicate", "see --help"},
      {"serve", R"(unexpected argument "serve")"},
      {"--config", "--config: has no value; write --config=FILE"},
      {"--config --zap-devel", "--config: has no value"},
      {"--config=/missing", "/missing: no such file; check the path in --config"},
      {"--leader-elect=maybe", R"(--leader-elect: "maybe" is neither true nor false)"},
      {"--zap-log-level=debgu", R"(did you mean "debug"?)"},
      {"--metrics-bind-address=:70000", "is not an address"},
      {"--metrics-bind-address=", "is not an address"},
      {"--metrics-bind-address=127.0.0.1:8081", "port 8081 is also that of"},
      {"--workload-secrets=a,b", "is not a namespace"},
      {"--workload-secrets-cluster-api", "needs --workload-secrets"},
      {"--workload-kubeconfig=/missing", "--workload-kubeconfig: /missing: no such file"},
  }));
  CHECK_THAT(ErrorOf(With(flags)), Catch::Contains(message) && !Catch::Contains("SECRET"));
}

TEST_CASE_METHOD(Launch, "the admin API leaves loopback only with TLS and client certificates") {
  const auto pair = samples::NewKeyPair();
  files.insert({{"/cert", pair.cert_pem}, {"/key", pair.key_pem}});
  const std::string bind = "--admin-bind-address=";
  for (const char* address : {"localhost:1", "127.1.2.3:1", "[::1]:1", "0"}) {
    CHECK(With(bind + address).ok());
  }
  for (const char* address : {":1", "0.0.0.0:1", "[::]:1", "127.0.0.1.example:1"}) {
    CHECK_THAT(ErrorOf(With(bind + address)), Catch::Contains("is not on loopback"));
  }
  const std::string tls = bind + ":1 --admin-tls-cert-file=/cert --admin-tls-key-file=/key";
  CHECK_THAT(ErrorOf(With(tls)), Catch::StartsWith("--admin-client-ca-file: is missing"));
  CHECK_THAT(ErrorOf(With(tls + " --admin-client-ca-file=/key")),
             Catch::StartsWith("--admin-client-ca-file: /key: holds no certificate"));
  CHECK(With(tls + " --admin-client-ca-file=/cert").value().admin_tls.has_value());
}

TEST_CASE_METHOD(Launch, "the admin API's files must be what gRPC can read") {
  const auto pair = samples::NewKeyPair();
  const std::string flags =
      "--admin-tls-cert-file /c --admin-tls-key-file /k --admin-client-ca-file /ca";
  files.insert({{"/c", pair.cert_pem}, {"/k", pair.key_pem}, {"/ca", pair.cert_pem}});
  REQUIRE(With(flags).ok());

  files["/k"] = absl::StrReplaceAll(pair.key_pem, {{"PRIVATE KEY", "ECDSA PRIVATE KEY"}});
  CHECK_THAT(ErrorOf(With(flags)),
             Catch::Contains("/k: holds a key whose BEGIN line names another"));
  files["/k"] = pair.key_pem;
  files["/ca"] = pair.cert_pem.substr(0, 100) + "\n" + pair.cert_pem;
  CHECK_THAT(ErrorOf(With(flags)), Catch::Contains("/ca: holds no certificate or a damaged one"));
}

TEST_CASE_METHOD(Launch, "only a workload kubeconfig with no usable context stops the start") {
  files["/fleet"] = "clusters: [{name: c, cluster: {server: https://eu}}]\ncontexts:\n";
  CHECK(With("--workload-kubeconfig=/fleet").ok());
  files["/fleet"] += "- {name: bad, context: {cluster: gone}}\n";
  CHECK_THAT(ErrorOf(With("--workload-kubeconfig=/fleet")), Catch::Contains(R"(no entry "gone")"));
  files["/fleet"] += "- {name: good, context: {cluster: c}}\n";
  CHECK(With("--workload-kubeconfig=/fleet").value().sharder.fleet.kubeconfig_path == "/fleet");
}

TEST_CASE_METHOD(Launch, "the flags for plugins are checked at the start") {
  files["/providers"] = "providers: []";
  const std::string file = " --clusterprofile-provider-file=/providers";
  const std::string servers = " --workload-allowed-servers=a:1,b:*";
  const Settings settings = With("--workload-cluster-profiles=fleet" + file + servers).value();
  CHECK(settings.sharder.fleet.enabled());
  CHECK(settings.notes.empty());
  CHECK_THAT(With("--workload-secrets=fleet" + file).value().notes.at(0),
             Catch::EndsWith("has no effect without --workload-allowed-servers"));
  CHECK_THAT(With(servers).value().notes.at(0), Catch::Contains("without --workload-secrets"));

  CHECK_THAT(ErrorOf(With("--workload-allowed-servers=a")), Catch::Contains("is not host:port"));
  CHECK_THAT(ErrorOf(With("--workload-cluster-profiles=a,b")), Catch::Contains("exactly one"));
  files["/providers"] = "provider: []";
  CHECK_THAT(ErrorOf(With(file)),
             Catch::StartsWith("--clusterprofile-provider-file: /providers: line 1: provider: "));
}

}  // namespace
}  // namespace sharder
