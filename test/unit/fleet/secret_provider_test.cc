#include "sharder/protocol/labels.h"
#include "test/catch.h"
#include "test/unit/fleet/fleet_rig.h"

namespace sharder {
namespace {

FleetConfig Secrets() {
  return {.secrets_namespace = "fleet", .proxy_variables = {{"HTTPS_PROXY", "proxy.test"}}};
}

TEST_CASE_METHOD(FleetRig, "each form of Secret is a cluster, Cluster API's only on request") {
  Put(SecretDraft::Multicluster("eu", TokenKubeconfig("a")));
  Put(SecretDraft::Argo("cluster-1234", "us\n"));
  Put(SecretDraft::ClusterApi("asia-kubeconfig", "asia", TokenKubeconfig("c")));
  Put(SecretDraft::ClusterApi("asia-user-kubeconfig", "asia", TokenKubeconfig("user")));
  Put(SecretDraft::ClusterApi("asia-ca", "asia", "a private key"));
  Put(SecretDraft::Multicluster("elsewhere", TokenKubeconfig("d")), "other");
  FleetConfig config = Secrets();
  Start(config);
  CHECK(Tokens() == "eu=a us=argo");
  config.cluster_api = true;
  Start(config);
  CHECK(Tokens() == "asia=c eu=a us=argo");
  CHECK(Problems().empty());
  // Nothing of the sharder's own is in it: no token, no file and no proxy.
  CHECK(clusters["eu"].config == RestConfig{.endpoint = {.url = "https://eu.test"}, .token = "a"});
}

TEST_CASE_METHOD(FleetRig, "Argo CD's TLS settings and a path prefix are taken over") {
  const auto pair = samples::NewKeyPair();
  const std::string cert = samples::Base64(pair.cert_pem);
  const Json tls = Json::Object({{"insecure", false},
                                 {"serverName", "api"},
                                 {"caData", cert},
                                 {"certData", cert},
                                 {"keyData", samples::Base64(pair.key_pem)}});
  auto secret = SecretDraft::Argo("eu", "", Json::Object({{"tlsClientConfig", tls}}).text());
  secret.data["server"] = "https://rancher.test/k8s/clusters/c-1/\r\n";
  Put(secret);
  Start(Secrets());
  CHECK(clusters.at("eu").config.endpoint ==
        Endpoint{.url = "https://rancher.test/k8s/clusters/c-1",
                 .ca_pem = pair.cert_pem,
                 .tls_server_name = "api",
                 .client_cert_pem = pair.cert_pem,
                 .client_key_pem = pair.key_pem});
}

TEST_CASE_METHOD(FleetRig, "a cluster follows its Secret's credentials and labels, but not ours") {
  Start(Secrets());
  auto secret = SecretDraft::Multicluster("eu", TokenKubeconfig("a"));
  secret.labels.insert({{"tier", "gold"}, {std::string(kClusterNameLabel), "forged"}});
  Put(secret);
  CHECK(clusters.at("eu").labels == Labels{{std::string(kClusterNameLabel), "eu"},
                                           {"sigs.k8s.io/multicluster-runtime-kubeconfig", "true"},
                                           {"tier", "gold"}});
  const LabelKeys keys = LabelKeys::ForRing("web");
  secret.labels.insert({{keys.shard, "a"}, {keys.drain, "true"}});
  Put(secret);
  CHECK(updates == 1);

  secret.data["kubeconfig"] = TokenKubeconfig("b");
  Put(secret);
  CHECK(Tokens() == "eu=b");
  secret.labels.clear();
  Put(secret);
  CHECK(clusters.empty());
}

TEST_CASE_METHOD(
    FleetRig, "by default, a Secret with more than inline credentials is refused with an Event") {
  const auto kubeconfig = [](const std::string& cluster, const std::string& user) {
    return SecretDraft::Multicluster("bad", samples::KubeconfigWith(cluster, user));
  };
  const auto argo = [](const std::string& config) { return SecretDraft::Argo("bad", "b", config); };
  const std::string server = "server: https://eu.test";
  const auto [secret, message] = GENERATE_COPY(table<SecretDraft, std::string>({
      {kubeconfig(server, "exec: {command: login}"), "--workload-allowed-servers"},
      {kubeconfig(server, "auth-provider: {name: gcp}"), "auth providers are not allowed"},
      {kubeconfig(server, "tokenFile: /token"), "tokenFile: file paths are not allowed"},
      {kubeconfig(server, "client-key: /token"), "client-key: file paths"},
      {kubeconfig(server, "client-certificate: /token"), "client-certificate: file paths"},
      {kubeconfig(server + ", certificate-authority: /token", "token: SECRET"), "file paths"},
      {kubeconfig(server + ", proxy-url: http://proxy.test", "token: SECRET"),
       "the proxy proxy.test:80 is not allowed"},
      {kubeconfig(server + ", insecure-skip-tls-verify: yes", "token: SECRET"), "skipped TLS"},
      {kubeconfig("server: http://eu.test", "token: SECRET"), "plain HTTP is not allowed"},
      {kubeconfig(server, "as: admin"), "the sharder's own are never used"},
      {kubeconfig(server + ", certificate-authority-data: LS0tLS1CRUdJTiBY", "token: SECRET"),
       "holds no certificate or a damaged one"},
      {SecretDraft::Multicluster("bad", ""), "data.kubeconfig: is missing"},
      {SecretDraft::Multicluster("bad", "SECRET"), "data.kubeconfig: line 1: must be a map"},
      {argo(R"({"execProviderConfig":{"command":"login"}})"), R"(no provider named "login")"},
      {argo(R"({"awsAuthConfig":{"clusterName":"a"}})"), "argocd-k8s-auth"},
      {argo(R"({"bearerToken":"SECRET","proxyUrl":"http://proxy.test"})"),
       "the proxy proxy.test:80 is not allowed"},
      {argo(R"({"bearerToken":"SECRET","tlsClientConfig":{"insecure":true}})"), "skipped TLS"},
      {argo(R"({"bearerToken":"SECRET","tlsClientConfig":{"caFile":"/token"}})"), "file paths"},
      {argo(R"({"tlsClientConfig":{"insecure":false}})"), "the sharder's own are never used"},
      {SecretDraft::Argo("bad", "a\x1b[2J"), "name: a cluster's name must be one line"},
      {SecretDraft::Argo("bad", "caf\xE9"), "name: a cluster's name must be one line"},
  }));
  env.files()["/token"] = "own";
  Put(secret);
  Put(SecretDraft::Multicluster("good", TokenKubeconfig("a")));
  Start(Secrets());
  CHECK(Tokens() == "good=a");
  CHECK_THAT(Problems(), Catch::StartsWith("Secret fleet/bad: ") && Catch::Contains(message) &&
                             !Catch::Contains("SECRET"));
  CHECK(Events("InvalidClusterSecret") == Problems());
}

TEST_CASE_METHOD(FleetRig, "a broken rewrite of a Secret is reported for as long as it lasts") {
  Start(Secrets());
  Put(SecretDraft::Multicluster("eu", TokenKubeconfig("a")));
  Put(SecretDraft::Multicluster("eu", "clusters: ["));
  CHECK(Tokens() == "eu=a");
  CHECK_THAT(Problems(), Catch::EndsWith("(its last good content stays in use)"));
  world.RunFor(absl::Minutes(31));
  CHECK(api.Events("InvalidClusterSecret").size() == 2);

  Put(SecretDraft::Multicluster("eu", TokenKubeconfig("b")));
  CHECK(Tokens() == "eu=b");
  CHECK(Problems().empty());
  Delete("eu");
  CHECK(clusters.empty());
}

TEST_CASE_METHOD(FleetRig, "of two Secrets for a name the older keeps it, also after a restart") {
  Start(Secrets());
  // The older is last by name and in the form that is listed last.
  Put(SecretDraft::Argo("z-old", "eu"));
  Put(SecretDraft::Multicluster("eu", TokenKubeconfig("young")));
  CHECK(Tokens() == "eu=argo");
  CHECK(Events("DuplicateCluster") ==
        R"(Secret fleet/eu is ignored: cluster "eu" already comes from Secret fleet/z-old; )"
        "rename or remove one");

  const Handle slow_list = network.Intercept([](sim::Call& call, sim::Fate& fate) {
    if (call.Parameter("labelSelector").starts_with("argocd")) fate.reply_delay = absl::Seconds(1);
  });
  Start(Secrets());
  CHECK(Tokens() == "eu=argo");
  CHECK(updates == 2);

  Delete("z-old");
  CHECK(Tokens() == "eu=young");
  CHECK(Problems().empty());
}

TEST_CASE_METHOD(FleetRig, "a Secret that is renamed takes its cluster along") {
  Start(Secrets());
  Put(SecretDraft::Argo("s", "eu"));
  Put(SecretDraft::Argo("s", "us"));
  CHECK(Tokens() == "us=argo");
}

TEST_CASE_METHOD(FleetRig, "a Secret in two forms is one cluster") {
  auto secret = SecretDraft::Multicluster("eu", TokenKubeconfig("a"));
  secret.labels["argocd.argoproj.io/secret-type"] = "cluster";
  Put(secret);
  Start(Secrets());
  CHECK(Tokens() == "eu=a");
  CHECK(Problems().empty());
}

TEST_CASE_METHOD(FleetRig, "clusters stay while their Secrets cannot be read") {
  Put(SecretDraft::Multicluster("eu", TokenKubeconfig("a")));
  Start(Secrets());
  for (const char* verb : {"list", "watch"}) api.Deny(verb, "secrets");
  network.Break();
  world.RunFor(absl::Minutes(1));
  CHECK(Tokens() == "eu=a");
  CHECK_THAT(Problems(), Catch::EndsWith(R"(grant "list" and "watch" on them)"));

  Delete("eu");
  for (const char* verb : {"list", "watch"}) api.Allow(verb, "secrets");
  world.RunFor(absl::Minutes(1));
  CHECK(clusters.empty());
  CHECK(Problems().empty());
}

TEST_CASE_METHOD(FleetRig, "a form that cannot be listed holds the others up only briefly") {
  const Handle fault = network.Intercept([](sim::Call& call, sim::Fate& fate) {
    if (call.Parameter("labelSelector").starts_with("argocd"))
      fate.answer = sim::StatusResponse(500);
  });
  Put(SecretDraft::Multicluster("eu", TokenKubeconfig("a")));
  Start(Secrets());
  world.RunFor(absl::Seconds(10));
  CHECK(Tokens() == "eu=a");
  CHECK_THAT(Problems(), Catch::StartsWith("cannot read the Secrets"));
}

}  // namespace
}  // namespace sharder
