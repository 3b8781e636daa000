#include "sharder/fleet/cluster_secret.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/encoding.h"
#include "sharder/base/text.h"
#include "sharder/fleet/argo_secret.h"
#include "sharder/kube/config/connection.h"
#include "sharder/kube/config/kubeconfig.h"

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

absl::StatusOr<DescribedCluster> FromKubeconfigKey(JsonView secret, absl::string_view key,
                                                   std::string name) {
  const auto bytes = SecretBytes(secret, key);
  auto config = bytes.ok() ? ParseInlineKubeconfig(*bytes) : bytes.status();
  if (!config.ok()) return Within(absl::StrCat("data.", key), config.status());
  return DescribedCluster{std::move(name), {*std::move(config)}};
}

absl::StatusOr<DescribedCluster> FromArgoCd(JsonView secret) {
  // Argo CD does not insist on a name.
  auto name = SecretLine(secret, "name");
  if (absl::IsNotFound(name.status())) name = secret["metadata"]["name"].string();
  if (!name.ok()) return Within("data.name", name.status());

  const auto server = SecretLine(secret, "server");
  const auto url = server.ok() ? ParseApiServerUrl(*server, "https") : server.status();
  if (!url.ok()) return Within("data.server", url.status());

  AccessRequest request{.config = {.endpoint = {.url = url->ToString()}}};
  std::vector<std::string> notes;
  const auto bytes = SecretBytes(secret, "config");
  const absl::Status read = bytes.ok() ? ReadArgoConfig(*bytes, request, notes) : bytes.status();
  if (!read.ok()) return Within("data.config", read);
  if (auto status = CheckSelfContained(request); !status.ok()) return status;
  NoteUnheededArgoFields(secret, notes);
  return DescribedCluster{*std::move(name), {std::move(request)}, std::move(notes)};
}

absl::StatusOr<DescribedCluster> FromAnyFormat(SecretFormat format, JsonView secret) {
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

absl::StatusOr<DescribedCluster> ParseClusterSecret(SecretFormat format, JsonView secret) {
  auto cluster = FromAnyFormat(format, secret);
  if (!cluster.ok()) return cluster;
  if (auto status = CheckClusterName(cluster->name); !status.ok()) return Within("name", status);
  return cluster;
}

}  // namespace sharder
