#include "sharder/fleet/access/provider_file.h"
#include "test/catch.h"
#include "test/unit/fleet/plugin_rig.h"

namespace sharder {
namespace {

using Catch::Contains;

SecretDraft Exec(const std::string& fields = "") {
  return SecretDraft::Argo("s", "eu",
                           absl::StrCat("execProviderConfig: {command: login, ", fields, "}"));
}

TEST_CASE_METHOD(PluginRig, "a Secret's arguments and variables count as the policies say") {
  const auto [policies, expected] = GENERATE(table<std::string, std::string>({
      {"", "OWN=provider /bin/login --own"},
      {"profileSourcedCLIArgsPolicy: Append", "OWN=provider /bin/login --own $(a) b c"},
      {"profileSourcedEnvVarsPolicy: AppendIfNotExists", "NEW=x OWN=provider /bin/login --own"},
      {"profileSourcedEnvVarsPolicy: Replace", "NEW=x OWN=secret /bin/login --own"},
  }));
  Provide(Provider("login", policies));
  Put(Exec("args: ['$(a) b', c], env: {OWN: secret, NEW: x}, config: {id: 7}"));
  Put(SecretDraft::Multicluster(
      "us",
      samples::KubeconfigWith("server: https://us.test, extensions: "
                              "[{name: client.authentication.k8s.io/exec, extension: {id: 7}}]",
                              R"(exec: {command: login, args: ["$(a) b", c], )"
                              "env: [{name: OWN, value: secret}, {name: NEW, value: x}]}")));
  Start(config);
  for (const char* cluster : {"eu", "us"}) {
    CHECK(CommandLine(cluster) == expected);
    CHECK(clusters.at(cluster).config.exec.value().config_json == R"({"id":7})");
    CHECK(clusters.at(cluster).notes.size() == (policies.empty() ? 2 : 1));
  }
  CHECK(Problems().empty());
}

TEST_CASE_METHOD(PluginRig, "awsAuthConfig gives the arguments that Argo CD would") {
  Provide(Provider("argocd-k8s-auth", kHeedAll));
  Put(SecretDraft::Argo("a", "eu", "awsAuthConfig: {clusterName: c}"));
  Put(SecretDraft::Argo("b", "us", "AWSAuthConfig: {clusterName: c, roleArn: r, profile: p}"));
  Start(config);
  const std::string common = "OWN=provider /bin/argocd-k8s-auth --own aws --cluster-name c";
  CHECK(CommandLine("eu") == common);
  CHECK(CommandLine("us") == common + " --role-arn r --profile p");
}

TEST_CASE_METHOD(PluginRig, "what a Secret may not have is refused, with the flag that allows it") {
  const auto elsewhere = [](const char* server) {
    SecretDraft secret = Exec();
    secret.data["server"] = server;
    return secret;
  };
  const auto kubeconfig = [](const std::string& cluster, const std::string& user) {
    return SecretDraft::Multicluster("s", samples::KubeconfigWith(cluster, user));
  };
  const auto [secret, message] = GENERATE_COPY(table<SecretDraft, std::string>({
      {elsewhere("https://eu.example"),
       "eu.example:443 is not allowed; add it to --workload-allowed"},
      {elsewhere("http://eu.test:443"), "plain HTTP is not allowed"},
      {SecretDraft::Argo("s", "eu", "execProviderConfig: {command: /bin/login}"),
       R"(no provider named "/bin/login"; add one to --clusterprofile-provider-file)"},
      {SecretDraft::Argo("s", "eu", "execProviderConfig: {}"), "command: is missing"},
      {SecretDraft::Argo("s", "eu", "{bearerToken: a, proxyUrl: 'http://u:SECRET@proxy.test'}"),
       "the proxy proxy.test:80 is not allowed"},
      {kubeconfig("server: https://eu.test, proxy-url: http://other:3128",
                  "exec: {command: login}"),
       "the proxy other:3128 is not allowed"},
      {kubeconfig("server: https://eu.test", "as: admin, exec: {command: login}"), "another user"},
      {Exec("env: {LD_PRELOAD: SECRET}"), R"("LD_PRELOAD" could make the plugin run other code)"},
      {Exec("env: {BASH_FUNC_echo%%: SECRET}"), "run other code"},
      {Exec("env: {PATH=/tmp:: SECRET}"), "a variable's name must be"},
      {Exec(R"(args: ["SECRET\0"])"), "holds a NUL"},
      {Exec("args: [" + std::string(70'000, 'a') + "]"), "more than 64 KiB"},
  }));
  Provide(Provider("login", kHeedAll));
  Put(secret);
  Start(config);
  CHECK(clusters.empty());
  CHECK_THAT(Problems(), Contains(message) && !Contains("SECRET"));
  CHECK(Events("InvalidClusterSecret") == Problems());
}

TEST_CASE_METHOD(PluginRig, "with no allowed servers, no plugin runs") {
  Provide(GENERATE(Provider("login"), std::string()));
  Put(Exec());
  config.allowed_servers = {};
  Start(config);
  CHECK(clusters.empty());
  CHECK_THAT(Problems(), Contains("--workload-allowed-servers"));
}

TEST_CASE_METHOD(PluginRig, "an allowed proxy is used, also with a token for any server") {
  auto secret =
      SecretDraft::Argo("s", "eu", "{bearerToken: a, proxyUrl: 'http://proxy.test:3128'}");
  secret.data["server"] = "https://eu.example";
  Put(secret);
  Start(config);
  CHECK(clusters.at("eu").config.endpoint.proxy_url == "http://proxy.test:3128");
}

TEST_CASE_METHOD(PluginRig, "clusters follow the provider file, unless it is broken") {
  Provide("");
  Put(Exec("args: [a]"));
  Put(SecretDraft::Argo("other", "us"));
  Start(config);
  CHECK(CommandLine("eu") == "none");
  Provide(Provider("login"));
  CHECK(CommandLine("eu") == "OWN=provider /bin/login --own");
  Provide(Provider("login", kHeedAll));
  CHECK(CommandLine("eu") == "OWN=provider /bin/login --own a");
  CHECK(Problems().empty());

  env.files()["/providers"] = "";
  Settle();
  CHECK(CommandLine("eu") == "OWN=provider /bin/login --own a");
  CHECK_THAT(Problems(), Catch::StartsWith("/providers: ") && Contains("stay as they were"));
  CHECK(updates == 3);
}

TEST_CASE_METHOD(PluginRig, "a broken Secret cannot hold on to a provider that was taken away") {
  Provide(Provider("login"));
  Put(Exec());
  Start(config);
  Put(SecretDraft::Argo("s", "eu", "{"));
  CHECK(CommandLine("eu") != "none");
  Provide("");
  CHECK(clusters.empty());
  CHECK_THAT(Problems(), !Contains("stays in use"));
}

TEST_CASE_METHOD(PluginRig, "each field of Argo CD's that is not heeded is named") {
  Provide(Provider("login"));
  auto secret = SecretDraft::Argo(
      "s", "eu",
      "{bearerToken: SECRET, disableCompression: true, execProviderConfig: {command: login, "
      "args: [--own], apiVersion: client.authentication.k8s.io/v1beta1, installHint: get it}}");
  for (const char* key : {"namespaces", "clusterResources", "project", "shard"}) {
    secret.data[key] = "SECRET";
  }
  Put(secret);
  Start(config);
  CHECK(clusters.at("eu").config.token.empty());
  for (const char* field : {"bearerToken", "apiVersion", "installHint", "data.namespaces",
                            "data.clusterResources", "data.project", "data.shard"}) {
    CHECK_THAT(Notes("eu"), Contains(absl::StrCat(field, " is not heeded")));
  }
  // The provider has the same arguments.
  CHECK_THAT(Notes("eu"), !Contains("SECRET") && !Contains("arguments"));
}

TEST_CASE("a provider file reads the same however it was saved") {
  const std::string text = R"({"Providers": [{"name": "login",
      "execConfig": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./bin/login",
                     "args": null, "interactiveMode": "Always", "StdinUnavailable": false},
      "profileSourcedCliArgsPolicy": "Append"}]})";
  const PluginProvider expected{
      .name = "login",
      .plugin = {.api_version = "client.authentication.k8s.io/v1", .command = "./bin/login"},
      .args_policy = PluginProvider::ArgsPolicy::kAppend};
  for (const auto& [way, bytes] : samples::Savings(text)) {
    CAPTURE(way, samples::ErrorOf(ParseProviderFile(bytes)));
    CHECK(ParseProviderFile(bytes).value() == std::vector{expected});
  }
}

TEST_CASE("a mistake in a provider file is named") {
  const auto [providers, message] = GENERATE(table<std::string, std::string>({
      {Provider("a") + "," + Provider("a"), R"(providers[1].name: "a" is there twice)"},
      {Provider("a", "profileSourcedCLIArgsPolicy: Apend"), "Append"},
      {Provider("a", "profileSourcedEnvVarsPolicy: Append"), "unknown policy"},
      {Provider("a", "profileSourcedEnvPolicy: Replace"), "unknown field"},
      {"{name: a}", "execConfig.command: is missing"},
      {"{name: a, execConfig: {command: a}}", "execConfig.apiVersion: must be"},
      {"{execConfig: {command: a}}", "name: is missing"},
  }));
  CHECK_THAT(samples::ErrorOf(ParseProviderFile("providers: [" + providers + "]")),
             Contains(message));
}

}  // namespace
}  // namespace sharder
