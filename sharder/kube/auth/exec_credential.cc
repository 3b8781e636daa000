#include "sharder/kube/auth/exec_credential.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/json.h"
#include "sharder/base/text.h"
#include "sharder/kube/config/connection.h"
#include "sharder/yaml/field.h"

namespace sharder {
namespace {

Json ClusterInfo(const ExecPlugin& plugin, const Endpoint& endpoint) {
  Json::Members info;
  for (const auto& [key, value] :
       {std::pair{"server", endpoint.url}, std::pair{"tls-server-name", endpoint.tls_server_name},
        std::pair{"certificate-authority-data", absl::Base64Escape(endpoint.ca_pem)},
        std::pair{"proxy-url", endpoint.proxy_url}}) {
    if (!value.empty()) info.emplace_back(key, value);
  }
  if (endpoint.insecure_skip_tls_verify) info.emplace_back("insecure-skip-tls-verify", true);
  if (!plugin.config_json.empty()) info.emplace_back("config", Json::Raw(plugin.config_json));
  return Json::Object(info);
}

}  // namespace

Command ExecCommand(const ExecPlugin& plugin, const Endpoint& endpoint) {
  Json::Members spec = {{"interactive", false}};
  if (plugin.provide_cluster_info) spec.emplace_back("cluster", ClusterInfo(plugin, endpoint));
  Command command{.program = plugin.command, .args = plugin.args, .env = plugin.env};
  command.env.emplace_back("KUBERNETES_EXEC_INFO", Json::Object({{"apiVersion", plugin.api_version},
                                                                 {"kind", "ExecCredential"},
                                                                 {"spec", Json::Object(spec)}})
                                                       .text());
  return command;
}

absl::StatusOr<Identity> ParseExecCredential(const ExecPlugin& plugin, const Endpoint& endpoint,
                                             absl::string_view output) {
  const auto document = ParseDocument(output);
  if (!document.ok() || (*document)->kind != DocumentNode::Kind::kMap) {
    return absl::InvalidArgumentError(
        "its output is not an ExecCredential; it must print nothing else on standard output");
  }
  absl::Status error;
  const Field root(*document, error);
  if (root["kind"].String() != "ExecCredential") root["kind"].Fail("must be ExecCredential");
  if (root["apiVersion"].String() != plugin.api_version) {
    root["apiVersion"].Fail(absl::StrCat("must be ", plugin.api_version,
                                         ", or change the one that is set for the plugin"));
  }
  const Field status = root["status"];
  const Field certificate = status["clientCertificateData"];
  const Field key = status["clientKeyData"];
  Identity credential{.endpoint = endpoint, .bearer_token = ReadHeaderValue(status["token"])};
  credential.endpoint.client_cert_pem = ReadPem(certificate, certificate.String());
  credential.endpoint.client_key_pem = ReadPem(key, key.String());
  if (certificate.given() != key.given() || (credential.bearer_token.empty() && !key.given())) {
    status.Fail("must have a token, or both clientCertificateData and clientKeyData");
  }
  if (const Field expiry = status["expirationTimestamp"]; expiry.given()) {
    credential.expiry = ParseTimestamp(expiry.String());
    if (!credential.expiry) expiry.Fail("must be a time like 2030-01-31T12:00:00Z");
  }
  if (!error.ok()) return Within("its output", error);
  return credential;
}

}  // namespace sharder
