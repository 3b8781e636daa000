#include "sharder/fleet/argo_secret.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/kube/config/connection.h"
#include "sharder/kube/config/proxy.h"
#include "sharder/yaml/field.h"

namespace sharder {
namespace {

void ReadTls(const Field& tls, Endpoint& endpoint) {
  if (tls["insecure"].Bool() == true) RefuseInSecret(tls["insecure"], "skipped TLS checks");
  for (const char* key : {"caFile", "certFile", "keyFile"}) RefuseInSecret(tls[key], "file paths");
  const auto pem = [&tls](const char* key) { return ReadPem(tls[key], tls[key].Base64()); };
  endpoint.tls_server_name = ReadServerName(tls["serverName"]);
  endpoint.ca_pem = pem("caData");
  endpoint.client_cert_pem = pem("certData");
  endpoint.client_key_pem = pem("keyData");
  if (tls["certData"].given() != tls["keyData"].given()) {
    tls.Fail("has only one of certData and keyData; add the other");
  }
}

// Asks for the run of its own plugin that Argo CD makes of these fields.
void ReadAwsAuth(const Field& aws, AccessRequest& request) {
  request.provider = "argocd-k8s-auth";
  std::vector<std::string> args = {"aws", "--cluster-name", aws["clusterName"].String()};
  for (const auto& [key, flag] : {std::pair("roleARN", "--role-arn"), {"profile", "--profile"}}) {
    if (aws[key].given()) args.insert(args.end(), {flag, aws[key].String()});
  }
  request.args = std::move(args);
}

void ReadExecProvider(const Field& exec, AccessRequest& request) {
  request.provider = exec["command"].String();
  if (request.provider.empty()) exec["command"].Fail("is missing; name one of the providers");
  request.args = ReadPluginArguments(exec["args"]);
  request.env = ReadPluginVariables(exec["env"]);
  if (exec["config"].given()) {
    request.config_json = exec["config"].ToJson(Field::Scalars::kTyped).text();
  }
  request.api_version = exec["apiVersion"].String();
  request.provide_cluster_info = exec["provideClusterInfo"].Bool().value_or(false);
}

// As with Argo CD, one credential counts: a client certificate puts either plugin out of use, and
// either plugin a token or a password.
void ReadCredentials(const Field& root, AccessRequest& request, std::vector<std::string>& notes) {
  const Field aws = root["awsAuthConfig"];
  const Field exec = root["execProviderConfig"];
  if (!aws.given() && !exec.given()) {
    request.config.token = ReadHeaderValue(root["bearerToken"]);
    return ReadBasicAuth(root, root["username"], root["password"], request.config);
  }
  const Field certificate = root["tlsClientConfig"]["certData"];
  const Field& used = certificate.given() ? certificate : aws.given() ? aws : exec;
  if (&used == &aws) ReadAwsAuth(aws, request);
  if (&used == &exec) ReadExecProvider(exec, request);
  for (const Field& other : {aws, exec, root["bearerToken"], root["username"]}) {
    if (!other.given() || other.path() == used.path()) continue;
    notes.push_back(absl::StrCat(other.path(), " is not heeded: ", used.path(), " comes first"));
  }
}

}  // namespace

// Of the fields that are not read here, `disableCompression` asks for what we always do.
absl::Status ReadArgoConfig(absl::string_view bytes, AccessRequest& request,
                            std::vector<std::string>& notes) {
  const auto document = ParseDocument(bytes);
  if (!document.ok()) return document.status();
  absl::Status error;
  const Field root = Field(*document, error).InAnyCase();
  ReadTls(root["tlsClientConfig"], request.config.endpoint);
  if (const Field proxy = root["proxyUrl"]; proxy.given()) {
    const auto url = ParseProxyUrl(proxy.String());
    proxy.Check(url.status());
    request.config.endpoint.proxy_url = url.value_or("");
  }
  ReadCredentials(root, request, notes);
  if (root["execProviderConfig"]["installHint"].given()) {
    notes.emplace_back("execProviderConfig.installHint is not heeded: the provider has its own");
  }
  return error;
}

void NoteUnheededArgoFields(JsonView secret, std::vector<std::string>& notes) {
  for (const auto& [key, instead] :
       {std::pair("namespaces", "a ring's namespaceSelector says which are served"),
        {"clusterResources", "a ring's resources say which are served"},
        {"project", "a ring's clusterSelector says which clusters are served"},
        {"shard", "it numbers Argo CD's own shards"}}) {
    if (secret["data"][key].view().empty()) continue;
    notes.push_back(absl::StrCat("data.", key, " is not heeded: ", instead));
  }
  if (!secret["metadata"]["annotations"]["argocd.argoproj.io/skip-reconcile"].is_null()) {
    notes.emplace_back(
        "the annotation that pauses Argo CD is not heeded: leave the cluster out with a ring's "
        "clusterSelector");
  }
}

}  // namespace sharder
