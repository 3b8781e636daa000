#include "sharder/kube/config/kubeconfig_entry.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"
#include "sharder/kube/config/connection.h"
#include "sharder/kube/config/proxy.h"

namespace sharder {
namespace {

std::string ReadPath(const Field& field, const EntryOrigin& origin) {
  if (origin.host == nullptr) {
    RefuseInSecret(field, "file paths");
    return "";
  }
  std::string path = field.String();
  if (path.size() > 4096 || absl::StrContains(path, "-----BEGIN")) {
    field.Fail("must be a file's path, not its content");
  }
  if (path.empty() || path.front() == '/') return path;
  return origin.path.substr(0, origin.path.rfind('/') + 1) + path;
}

// Reads the pair of fields `name` and `name`-data.
void ReadFileOrData(const Field& parent, absl::string_view name, const EntryOrigin& origin,
                    std::string& path, std::string& pem) {
  const Field data = parent[absl::StrCat(name, "-data")];
  path = ReadPath(parent[name], origin);
  if (data.String() == "DATA+OMITTED" || data.String() == "REDACTED") {
    data.Fail("was left out by `kubectl config view`; run that with --raw");
  }
  pem = ReadPem(data, data.Base64());
  if (!path.empty() && !pem.empty()) {
    parent.Fail(absl::StrCat("has both ", name, " and ", name, "-data; keep one of them"));
  }
}

void ReadImpersonation(const Field& user, RestConfig& config) {
  const auto add = [&](const std::string& header, const Field& value) {
    if (!value.given()) return;
    if (!user["as"].given()) value.Fail("needs a user to act as; set `as` too");
    config.headers.emplace_back(header, ReadHeaderValue(value));
  };
  add("Impersonate-User", user["as"]);
  add("Impersonate-Uid", user["as-uid"]);
  for (const Field& group : user["as-groups"].Elements()) add("Impersonate-Group", group);
  const Field extra = user["as-user-extra"];
  for (const std::string& key : extra.Keys()) {
    const std::string header = "Impersonate-Extra-" + UrlEscape(Truncated(key, 512));
    for (const Field& value : extra[key].Elements()) add(header, value);
  }
}

}  // namespace

ExecPlugin ReadExecPlugin(const Field& exec, const EntryOrigin& origin) {
  ExecPlugin plugin{.api_version = exec["apiVersion"].String(),
                    .command = exec["command"].String(),
                    .args = ReadPluginArguments(exec["args"]),
                    .provide_cluster_info = exec["provideClusterInfo"].Bool().value_or(false),
                    .install_hint = exec["installHint"].String()};
  if (plugin.command.empty()) exec["command"].Fail("is missing; name the program to run");
  for (const Field& variable : exec["env"].Elements()) {
    plugin.env.emplace_back(variable["name"].String(), variable["value"].Verbatim());
    CheckVariableName(variable["name"], plugin.env.back().first);
  }
  // A Secret's command is only a name.
  if (origin.host == nullptr) return plugin;
  if (absl::StrContains(plugin.command, '/')) plugin.command = ReadPath(exec["command"], origin);
  if (plugin.api_version != "client.authentication.k8s.io/v1" &&
      plugin.api_version != "client.authentication.k8s.io/v1beta1") {
    exec["apiVersion"].Fail("must be client.authentication.k8s.io/v1 or v1beta1 of that group");
  }
  return plugin;
}

void ReadClusterEntry(const Field& cluster, const EntryOrigin& origin, RestConfig& config) {
  Endpoint& endpoint = config.endpoint;
  const Field insecure = cluster["insecure-skip-tls-verify"];
  endpoint.insecure_skip_tls_verify = insecure.Bool().value_or(false);
  if (origin.host == nullptr && endpoint.insecure_skip_tls_verify) {
    RefuseInSecret(insecure, "skipped TLS checks");
  }
  endpoint.tls_server_name = ReadServerName(cluster["tls-server-name"]);
  ReadFileOrData(cluster, "certificate-authority", origin, config.ca_file, endpoint.ca_pem);
  const bool has_ca = !config.ca_file.empty() || !endpoint.ca_pem.empty();
  if (has_ca && endpoint.insecure_skip_tls_verify) {
    insecure.Fail("contradicts the certificate authority; keep one of them");
  }

  const bool implies_tls = has_ca || endpoint.insecure_skip_tls_verify;
  const auto url = ParseApiServerUrl(cluster["server"].String(), implies_tls ? "https" : "http");
  cluster["server"].Check(url.status());
  if (!url.ok()) return;
  endpoint.url = url->ToString();

  const Field own_proxy = cluster["proxy-url"];
  if (origin.host == nullptr && !own_proxy.given()) return;
  const auto proxy =
      own_proxy.given() ? ParseProxyUrl(own_proxy.String()) : ProxyFor(*origin.host, *url);
  (own_proxy.given() ? own_proxy : cluster).Check(proxy.status());
  endpoint.proxy_url = proxy.value_or("");
}

void ReadUserEntry(const Field& user, const EntryOrigin& origin, RestConfig& config) {
  if (origin.host == nullptr) RefuseInSecret(user["auth-provider"], "auth providers");
  ReadImpersonation(user, config);
  // Like kubectl, we send no credentials in the clear.
  if (absl::StartsWith(config.endpoint.url, "http://")) return;
  if (user["auth-provider"].given()) {
    user["auth-provider"].Fail("is not supported; use an exec plugin, such as kubelogin");
  }

  Endpoint& endpoint = config.endpoint;
  ReadFileOrData(user, "client-certificate", origin, config.client_cert_file,
                 endpoint.client_cert_pem);
  ReadFileOrData(user, "client-key", origin, config.client_key_file, endpoint.client_key_pem);
  const bool has_certificate =
      !config.client_cert_file.empty() || !endpoint.client_cert_pem.empty();
  const bool has_key = !config.client_key_file.empty() || !endpoint.client_key_pem.empty();
  if (has_certificate && !has_key) {
    user.Fail("has a client certificate but no key; add client-key-data");
  } else if (!has_certificate) {
    // Like kubectl, we ignore a key that is left over beside another credential.
    config.client_key_file.clear();
    endpoint.client_key_pem.clear();
  }

  config.token = ReadHeaderValue(user["token"]);
  if (config.token == "REDACTED") {
    user["token"].Fail("was left out by `kubectl config view`; run that with --raw");
  }
  config.token_file = ReadPath(user["tokenFile"], origin);
  ReadBasicAuth(user, user["username"], user["password"], config);

  // Any other credential takes precedence over a plugin, as with kubectl.
  const bool has_other = has_certificate || !config.token.empty() || !config.token_file.empty() ||
                         user["username"].given();
  if (has_other) return;
  if (user["exec"].given()) {
    config.exec = ReadExecPlugin(user["exec"], origin);
    if (const Field mode = user["exec"]["interactiveMode"]; mode.String() == "Always") {
      mode.Fail("plugins get no terminal here; use IfAvailable or Never");
    }
  } else if (has_key) {
    user.Fail("has a client key but no certificate; add client-certificate-data");
  }
}

std::string ReadExecExtension(const Field& cluster) {
  for (const Field& entry : cluster["extensions"].Elements()) {
    if (entry["name"].String() == "client.authentication.k8s.io/exec") {
      return entry["extension"].ToJson(Field::Scalars::kTyped).text();
    }
  }
  return "";
}

}  // namespace sharder
