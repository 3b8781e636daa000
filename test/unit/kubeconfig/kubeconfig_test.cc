#include "sharder/kube/config/kubeconfig.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "test/catch.h"
#include "test/unit/support/samples.h"

namespace sharder {
namespace {

using samples::Base64;
using samples::ErrorOf;
using samples::HostWith;
using samples::KubeconfigWith;
using Strings = std::map<std::string, std::string>;

constexpr const char* kServer = "server: https://eu.test";
constexpr const char* kExecV1 = "apiVersion: client.authentication.k8s.io/v1";

absl::StatusOr<RestConfig> Load(const std::string& text, Strings files = {},
                                Strings variables = {}) {
  files["/etc/k/config"] = text;
  return LoadRestConfig(HostWith(std::move(files), std::move(variables)), {"/etc/k/config"});
}

TEST_CASE("inline credentials are decoded, also where base64 was wrapped and PEM has CRLF") {
  const auto pair = samples::NewKeyPair();
  std::string wrapped = Base64(absl::StrReplaceAll(pair.cert_pem, {{"\n", "\r\n"}}));
  for (size_t at = 76; at < wrapped.size(); at += 79) wrapped.insert(at, "\n  ");
  const RestConfig config =
      Load(KubeconfigWith("server: 'https://EU.test:6443/k8s/c-1//', tls-server-name: api, "
                          "certificate-authority-data: " +
                              wrapped,
                          absl::StrCat("token: \"abc\\n\", client-certificate-data: ", wrapped,
                                       ", client-key-data: ", Base64(pair.key_pem))))
          .value();
  CHECK(config.endpoint == Endpoint{.url = "https://eu.test:6443/k8s/c-1",
                                    .ca_pem = pair.cert_pem,
                                    .tls_server_name = "api",
                                    .client_cert_pem = pair.cert_pem,
                                    .client_key_pem = pair.key_pem});
  CHECK(config.token == "abc");
}

TEST_CASE("KUBECONFIG is merged: the first file wins, and paths start from the file they are in") {
  const Host host = HostWith(
      {{"/a/config", "current-context: main\nusers: [{name: u, user: {tokenFile: t}}]\nclusters:"},
       {"/a/t", "abc\n"},
       {"/empty", ""},
       {"b/config", absl::StrReplaceAll(
                        KubeconfigWith("server: eu.test, certificate-authority: ca", "token: no"),
                        {{"current-context: main", "current-context: other"}})},
       {"b/ca", samples::NewKeyPair().cert_pem}},
      {{"KUBECONFIG", "/missing::/empty:/a/config:b/config"}});
  const RestConfig config = LoadRestConfig(host).value();
  CHECK(config.endpoint.url == "https://eu.test");
  CHECK(config.ca_file == "b/ca");
  CHECK(config.token_file == "/a/t");
  CHECK(config.token.empty());
  CHECK_THAT(ErrorOf(LoadRestConfig(host, {.context = "mian"})),
             Catch::Contains(R"(there is no context "mian"; did you mean "main"?)"));
}

TEST_CASE(
    "the flag comes before KUBECONFIG, that before the pod, and that before the home folder") {
  const std::string pod = "/var/run/secrets/kubernetes.io/serviceaccount/";
  Strings files = {{pod + "token", "t"},
                   {pod + "ca.crt", samples::NewKeyPair().cert_pem},
                   {pod + "namespace", "ops\n"},
                   {"/flag", KubeconfigWith("server: https://flag", "")},
                   {"/list", KubeconfigWith("server: https://list", "")},
                   {"/me/.kube/config", KubeconfigWith("server: https://home", "")}};
  Strings variables = {{"KUBECONFIG", "/list"},
                       {"KUBERNETES_SERVICE_HOST", "fd00::1"},
                       {"KUBERNETES_SERVICE_PORT", "443"},
                       {"HOME", "/me"}};
  const auto load = [&](const char* path = "") {
    return LoadRestConfig(HostWith(files, variables), {path});
  };
  CHECK(load("/flag").value().endpoint.url == "https://flag");
  CHECK(load().value().endpoint.url == "https://list");
  CHECK(ErrorOf(load("/typo")) == "/typo: no such kubeconfig; check the path");
  variables["KUBECONFIG"] = "/typo";
  CHECK_THAT(ErrorOf(load()), Catch::StartsWith("KUBECONFIG=/typo: no such kubeconfig"));
  variables.erase("KUBECONFIG");
  CHECK(load().value() == RestConfig{.endpoint = {.url = "https://[fd00::1]:443"},
                                     .ca_file = pod + "ca.crt",
                                     .token_file = pod + "token",
                                     .ns = "ops"});
  files.erase(pod + "token");
  CHECK(load().value().endpoint.url == "https://home");
  files.erase("/me/.kube/config");
  CHECK_THAT(ErrorOf(load()), Catch::Contains("set automountServiceAccountToken"));
}

TEST_CASE("an exec plugin is taken with its arguments and its cluster's extension") {
  const std::string exec =
      absl::StrCat("exec: {", kExecV1,
                   ", command: bin/login, args: [--id, 007], env: [{name: A, value: b}], "
                   "provideClusterInfo: true}");
  const std::string cluster = absl::StrCat(
      kServer, ", extensions: [{name: client.authentication.k8s.io/exec, extension: {n: 1}}]");
  CHECK(Load(KubeconfigWith(cluster, exec)).value().exec ==
        ExecPlugin{.api_version = "client.authentication.k8s.io/v1",
                   .command = "/etc/k/bin/login",
                   .args = {"--id", "007"},
                   .env = {{"A", "b"}},
                   .provide_cluster_info = true,
                   .config_json = R"({"n":1})"});
  CHECK_FALSE(Load(KubeconfigWith(cluster, exec + ", token: abc")).value().exec.has_value());
}

TEST_CASE("basic authentication and impersonation become headers") {
  const auto config =
      Load(KubeconfigWith(kServer, "username: a, password: b, as: eve, as-groups: [ops]"));
  CHECK(config.value().headers == decltype(RestConfig::headers){{"Impersonate-User", "eve"},
                                                                {"Impersonate-Group", "ops"},
                                                                {"Authorization", "Basic YTpi"}});
}

TEST_CASE("credentials are not sent over plain HTTP") {
  CHECK(Load(KubeconfigWith("server: 'localhost:8001'", "token: abc")).value() ==
        RestConfig{.endpoint = {.url = "http://localhost:8001"}});
}

TEST_CASE(
    "a bad kubeconfig gets one line with the file, the field and the fix, and no credential") {
  const auto pair = samples::NewKeyPair();
  const std::string cert = "client-certificate-data: " + Base64(pair.cert_pem);
  const std::string server = std::string(kServer) + ", ";
  const auto [cluster, user, message] = GENERATE_COPY(table<std::string, std::string, std::string>({
      {"", "", "line 1: clusters[0].cluster.server: is missing; give a URL"},
      {"server: 'https://a:SECRET@eu.test'", "", "server: may not hold a user or password"},
      {"server: 'https://eu.test:99999'", "", "server: has no valid host and port"},
      {"server: 'https://eu.test/%SECRET'", "", "percent-encode them"},
      {"server: 'ftp://eu.test'", "", "must start with https://"},
      {server + "certificate-authority-data: SECRET!", "", "-data: is not valid base64"},
      {server + "certificate-authority-data: DATA+OMITTED", "", "run that with --raw"},
      {server + "certificate-authority-data: " + Base64(Base64(pair.cert_pem)), "", "is not PEM"},
      {server + "certificate-authority-data: " + Base64(pair.cert_pem.substr(0, 99)), "",
       "certificate authority: holds no certificate or a damaged one"},
      {server + "certificate-authority: gone", "", "authority file /etc/k/gone: no such file"},
      {server + "certificate-authority: a, insecure-skip-tls-verify: true", "", "contradicts"},
      {server + "insecure-skip-tls-verify: maybe", "", "must be true or false"},
      {server + "proxy-url: 'socks5://a:SECRET@p'", "", "proxy-url: SOCKS"},
      {server + "tls-server-name: 'a:443'", "", "must be a host name"},
      {kServer, R"(token: "SECRET\r\nX: y")", "line 2: users[0].user.token: holds a line break"},
      {kServer, "token: [SECRET]", "must be a single value"},
      {kServer, "token: SECRET, password: SECRET", "both a token and a username"},
      {kServer, cert, "has a client certificate but no key"},
      {kServer, "client-key-data: " + Base64(pair.key_pem), "has a client key but no certificate"},
      {kServer, cert + ", client-certificate: c", "has both client-certificate and"},
      {kServer, cert + ", client-key-data: " + Base64(samples::NewKeyPair().key_pem),
       "client key: does not belong to the certificate"},
      {kServer, "auth-provider: {name: oidc, config: {id-token: SECRET}}", "use an exec plugin"},
      {kServer, "exec: {command: a, apiVersion: v1alpha1}", "exec.apiVersion: must be"},
      {kServer, absl::StrCat("exec: {command: a, interactiveMode: Always, ", kExecV1, "}"),
       "no terminal"},
  }));
  CHECK_THAT(ErrorOf(Load(KubeconfigWith(cluster, user))),
             Catch::StartsWith("/etc/k/config: ") && Catch::Contains(message) &&
                 !Catch::Contains("SECRET") && !Catch::Contains("\n"));
}

TEST_CASE("names that lead nowhere are reported") {
  const auto edited = [](const char* from, const char* to) {
    return ErrorOf(Load(absl::StrReplaceAll(KubeconfigWith(kServer, ""), {{from, to}})));
  };
  CHECK_THAT(edited("user: u}", "user: v}"),
             Catch::Contains(R"(context.user: there is no entry "v" under users; did you mean)"));
  CHECK_THAT(edited("users: [", "users: [{name: u}, "), Catch::Contains(R"("u" is there twice)"));
  CHECK_THAT(edited("current-context: main", "kind: Secret"), Catch::Contains("not a kubeconfig"));
  CHECK(edited("current-context: main", "") == "no error");  // The only context needs no naming.
  CHECK_THAT(ErrorOf(Load("")), Catch::Contains("contexts: there is none"));
}

TEST_CASE("NO_PROXY follows Go's rules") {
  const auto [server, no_proxy, direct] = GENERATE(table<std::string, std::string, bool>({
      {"eu.test", "", false},
      {"eu.test", "*", true},
      {"eu.test", "other, EU.test", true},
      {"api.eu.test", "eu.test", true},
      {"neu.test", "eu.test", false},
      {"eu.test", ".eu.test", false},
      {"api.eu.test", "*.eu.test", true},
      {"eu.test", "eu.test:443", true},
      {"eu.test:6443", "eu.test:443", false},
      {"10.1.2.3", "10.0.0.0/15", true},
      {"10.2.2.3", "10.0.0.0/15", false},
      {"10.1.2.3", "2.3,10.0.0.0/99,,", false},
      {"[fd00::1]:6443", "fd00::/8", true},
      {"[fd00::1]:6443", "[fd00:0::1]:6443", true},
      {"127.0.0.2", "", true},
      {"localhost", "", true},
  }));
  CAPTURE(server, no_proxy);
  const auto config = Load(KubeconfigWith("server: 'https://" + server + "'", ""), {},
                           {{"https_proxy", "proxy.test:3128"}, {"NO_PROXY", no_proxy}});
  CHECK(config.value().endpoint.proxy_url == (direct ? "" : "http://proxy.test:3128"));
}

TEST_CASE("proxy-url beats the variables") {
  const auto config = Load(KubeconfigWith("server: https://eu.test, proxy-url: http://own/", ""),
                           {}, {{"HTTPS_PROXY", "socks5://other"}, {"NO_PROXY", "*"}});
  CHECK(config.value().endpoint.proxy_url == "http://own");
}

TEST_CASE("many contexts cannot multiply one large entry without bound") {
  std::string text = absl::StrCat("clusters: [{name: c, cluster: {", kServer, "}}]\n",
                                  "users: [{name: u, user: {token: ", std::string(4 << 20, 'x'),
                                  "}}]\ncontexts:\n");
  for (int i = 0; i < 4000; ++i) {
    absl::StrAppend(&text, "- {name: n", i, ", context: {cluster: c, user: u}}\n");
  }
  CHECK_THAT(ErrorOf(ParseAllContexts(HostWith({}), "f", text)), Catch::Contains("than 64 MiB"));
  for (int i = 0; i < 1001; ++i) absl::StrAppend(&text, "- {name: m", i, "}\n");
  CHECK_THAT(ErrorOf(ParseAllContexts(HostWith({}), "f", text)), Catch::Contains("5000 entries"));
}

TEST_CASE("real files are read up to a limit") {
  const std::string license = SHARDER_SOURCE_DIR "/LICENSE";
  const std::string text = Host::Real().read_file(license, 1 << 20).value();
  CHECK_THAT(text, Catch::Contains("Apache License"));
  CHECK(ReadLocalFile(license, text.size()).ok());
  CHECK(absl::IsResourceExhausted(ReadLocalFile(license, text.size() - 1).status()));
  CHECK(absl::IsNotFound(ReadLocalFile(license + ".missing", 1).status()));
  CHECK(ErrorOf(ReadLocalFile(SHARDER_SOURCE_DIR, 1)) == "Is a directory");
}

}  // namespace
}  // namespace sharder
