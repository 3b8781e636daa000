#include "sharder/fleet/cluster_secret.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/encoding.h"
#include "sharder/base/text.h"
#include "sharder/fleet/cluster_spec.h"
#include "sharder/kube/config/connection.h"
#include "sharder/kube/config/kubeconfig.h"
#include "sharder/yaml/field.h"

namespace sharder {
namespace {

constexpr absl::string_view kMulticlusterLabel = "sigs.k8s.io/multicluster-runtime-kubeconfig";
constexpr absl::string_view kArgoTypeLabel = "argocd.argoproj.io/secret-type";
constexpr absl::string_view kClusterApiNameLabel = "cluster.x-k8s.io/cluster-name";
constexpr absl::string_view kClusterApiType = "cluster.x-k8s.io/secret";

absl::StatusOr<std::string> SecretBytes(JsonView secret, absl::string_view key) {
  auto bytes = DecodeBase64(secret["data"][key].view());
  if (!bytes || bytes->empty()) return absl::NotFoundError("is missing or empty; add it");
  return *std::move(bytes);
}

// A value of one line, which `echo` or an editor may have added to.
absl::StatusOr<std::string> SecretLine(JsonView secret, absl::string_view key) {
  auto text = SecretBytes(secret, key);
  if (text.ok()) text = DecodeText(*text);
  if (text.ok()) absl::StripAsciiWhitespace(&*text);
  return text;
}

absl::StatusOr<SecretCluster> FromKubeconfigKey(JsonView secret, absl::string_view key,
                                                std::string name) {
  const auto bytes = SecretBytes(secret, key);
  auto config = bytes.ok() ? ParseInlineKubeconfig(*bytes) : bytes.status();
  if (!config.ok()) return Within(absl::StrCat("data.", key), config.status());
  return SecretCluster{std::move(name), *std::move(config)};
}

absl::Status ReadArgoConfig(absl::string_view bytes, RestConfig& config) {
  const auto document = ParseDocument(bytes);
  if (!document.ok()) return document.status();
  absl::Status error;
  const Field root(*document, error);
  const Field tls = root.InAnyCase("tlsClientConfig");
  RefuseInSecret(root.InAnyCase("execProviderConfig"), "exec plugins");
  RefuseInSecret(root.InAnyCase("awsAuthConfig"), "auth providers");
  RefuseInSecret(root.InAnyCase("proxyUrl"), "proxies");
  if (tls.InAnyCase("insecure").Bool() == true)
    RefuseInSecret(tls.InAnyCase("insecure"), "skipped TLS checks");
  for (const char* key : {"caFile", "certFile", "keyFile"})
    RefuseInSecret(tls.InAnyCase(key), "file paths");

  const auto pem = [&tls](const char* key) {
    return ReadPem(tls.InAnyCase(key), tls.InAnyCase(key).Base64());
  };
  config.endpoint.tls_server_name = ReadServerName(tls.InAnyCase("serverName"));
  config.endpoint.ca_pem = pem("caData");
  config.endpoint.client_cert_pem = pem("certData");
  config.endpoint.client_key_pem = pem("keyData");
  if (tls.InAnyCase("certData").given() != tls.InAnyCase("keyData").given()) {
    tls.Fail("has only one of certData and keyData; add the other");
  }
  config.token = ReadHeaderValue(root.InAnyCase("bearerToken"));
  ReadBasicAuth(root, root.InAnyCase("username"), root.InAnyCase("password"), config);
  return error;
}

absl::StatusOr<SecretCluster> FromArgoCd(JsonView secret) {
  // Argo CD does not insist on a name.
  auto name = SecretLine(secret, "name");
  if (absl::IsNotFound(name.status())) name = secret["metadata"]["name"].string();
  if (!name.ok()) return Within("data.name", name.status());

  const auto server = SecretLine(secret, "server");
  const auto url = server.ok() ? ParseApiServerUrl(*server, "https") : server.status();
  if (!url.ok()) return Within("data.server", url.status());

  RestConfig config{.endpoint = {.url = url->ToString()}};
  const auto bytes = SecretBytes(secret, "config");
  if (auto status = bytes.ok() ? ReadArgoConfig(*bytes, config) : bytes.status(); !status.ok()) {
    return Within("data.config", status);
  }
  if (auto status = CheckSelfContained(config); !status.ok()) return status;
  return SecretCluster{*std::move(name), std::move(config)};
}

absl::StatusOr<SecretCluster> FromAnyFormat(SecretFormat format, JsonView secret) {
  const JsonView metadata = secret["metadata"];
  switch (format) {
    case SecretFormat::kMulticlusterRuntime:
      return FromKubeconfigKey(secret, "kubeconfig", metadata["name"].string());
    case SecretFormat::kClusterApi:
      return FromKubeconfigKey(secret, "value", metadata["labels"][kClusterApiNameLabel].string());
    case SecretFormat::kArgoCd:
      break;
  }
  return FromArgoCd(secret);
}

}  // namespace

Query SecretQuery(SecretFormat format, const std::string& ns) {
  Query query{.resource = SecretResource(), .ns = ns, .whole_objects = true};
  switch (format) {
    case SecretFormat::kMulticlusterRuntime:
      query.label_selector = absl::StrCat(kMulticlusterLabel, "=true");
      break;
    case SecretFormat::kArgoCd:
      query.label_selector = absl::StrCat(kArgoTypeLabel, "=cluster");
      break;
    case SecretFormat::kClusterApi:
      query.label_selector = std::string(kClusterApiNameLabel);
      query.field_selector = absl::StrCat("type=", kClusterApiType);
      break;
  }
  return query;
}

std::optional<SecretFormat> FormatOf(JsonView secret) {
  const JsonView labels = secret["metadata"]["labels"];
  if (labels[kMulticlusterLabel].view() == "true") return SecretFormat::kMulticlusterRuntime;
  if (labels[kArgoTypeLabel].view() == "cluster") return SecretFormat::kArgoCd;
  // A cluster's CA keys have the same type and label, and only the name tells them apart.
  const std::string expected = absl::StrCat(labels[kClusterApiNameLabel].view(), "-kubeconfig");
  if (secret["type"].view() == kClusterApiType && secret["metadata"]["name"].view() == expected) {
    return SecretFormat::kClusterApi;
  }
  return std::nullopt;
}

absl::StatusOr<SecretCluster> ParseClusterSecret(SecretFormat format, JsonView secret) {
  auto cluster = FromAnyFormat(format, secret);
  if (!cluster.ok()) return cluster;
  if (auto status = CheckClusterName(cluster->name); !status.ok()) return Within("name", status);
  return cluster;
}

}  // namespace sharder
