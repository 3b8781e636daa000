#include "sharder/kube/config/kubeconfig.h"

#include <deque>
#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "sharder/base/text.h"
#include "sharder/kube/config/connection.h"
#include "sharder/kube/config/identity.h"
#include "sharder/kube/config/kubeconfig_entry.h"
#include "sharder/kube/config/proxy.h"
#include "sharder/yaml/suggest.h"

namespace sharder {
namespace {

// One or more kubeconfigs, merged: of entries with one name, that of the first file counts. An
// entry's body is read only when a context uses it, so that a broken one harms no other.
class Kubeconfig {
 public:
  explicit Kubeconfig(const Host* host) : host_(host) {}
  Kubeconfig(const Kubeconfig&) = delete;
  Kubeconfig& operator=(const Kubeconfig&) = delete;

  absl::Status Add(const std::string& path, absl::string_view bytes) {
    const EntryOrigin& origin = origins_.emplace_back(EntryOrigin{host_, path});
    const auto document = ParseDocument(bytes);
    if (!document.ok()) return In(origin, document.status());
    const Field root(*document, error_);
    if (root["kind"].given() && root["kind"].String() != "Config") {
      root["kind"].Fail("must be Config; this is not a kubeconfig");
    }
    Index(root["clusters"], "cluster", origin, clusters_);
    Index(root["users"], "user", origin, users_);
    Index(root["contexts"], "context", origin, contexts_);
    declares_contexts_ |= (*document)->members.contains("contexts");
    if (current_.empty()) current_ = root["current-context"].String();
    return In(origin, TakeError());
  }

  // The context `wanted`, or else the current or the only one.
  absl::StatusOr<std::string> Choose(const std::string& wanted) const {
    std::string name = wanted.empty() ? current_ : wanted;
    if (contexts_.contains(name)) return name;
    if (name.empty() && contexts_.size() == 1) return contexts_.begin()->first;
    if (contexts_.empty()) {
      return absl::InvalidArgumentError(
          "contexts: there is none; add one that names a cluster and a user");
    }
    return absl::InvalidArgumentError(
        absl::StrCat(wanted.empty() ? "current-context: " : "",
                     name.empty() ? "is not set" : "there is no context " + Quoted(name), "; ",
                     Suggestion(name, Names(contexts_))));
  }

  absl::StatusOr<RestConfig> Resolve(const std::string& name) {
    const Entry& context = contexts_.at(name);
    RestConfig config{.ns = context.body["namespace"].String()};
    const Field user_name = context.body["user"];
    const Entry* cluster = Find(clusters_, context.body["cluster"], "clusters");
    const Entry* user = user_name.given() ? Find(users_, user_name, "users") : nullptr;
    if (cluster == nullptr || !error_.ok()) return In(*context.origin, TakeError());

    ReadClusterEntry(cluster->body, *cluster->origin, config);
    if (!error_.ok()) return In(*cluster->origin, TakeError());
    if (user == nullptr) return config;
    ReadUserEntry(user->body, *user->origin, config);
    if (!error_.ok()) return In(*user->origin, TakeError());
    if (config.exec && (config.exec->provide_cluster_info || host_ == nullptr)) {
      config.exec->config_json = ReadExecExtension(cluster->body);
    }
    if (!error_.ok()) return In(*cluster->origin, TakeError());
    return config;
  }

  std::vector<std::string> context_names() const { return Names(contexts_); }
  bool declares_contexts() const { return declares_contexts_; }
  // How much text Resolve has been through. Contexts can share entries, so the file does not say.
  size_t bytes_resolved() const { return bytes_resolved_; }

 private:
  struct Entry {
    Field body;
    const EntryOrigin* origin;
    size_t bytes;
  };
  using Entries = std::map<std::string, Entry>;

  static absl::Status In(const EntryOrigin& origin, const absl::Status& status) {
    return origin.path.empty() ? status : Within(origin.path, status);
  }

  static std::vector<std::string> Names(const Entries& entries) {
    std::vector<std::string> names;
    for (const auto& entry : entries) names.push_back(entry.first);
    return names;
  }

  static void Index(const Field& list, absl::string_view body, const EntryOrigin& origin,
                    Entries& merged) {
    const std::vector<Field> items = list.Elements();
    if (items.size() > kMaxKubeconfigEntries) {
      return list.Fail(absl::StrCat("has more than ", kMaxKubeconfigEntries, " entries"));
    }
    Entries entries;
    for (const Field& item : items) {
      if (!item.given()) continue;
      const std::string name = item["name"].String();
      const size_t bytes = item[body].ToJson(Field::Scalars::kAllStrings).text().size();
      if (!entries.emplace(name, Entry{item[body], &origin, bytes}).second) {
        item["name"].Fail(absl::StrCat(Quoted(name), " is there twice; rename or remove one"));
      }
    }
    merged.merge(entries);
  }

  const Entry* Find(const Entries& entries, const Field& reference, absl::string_view list) {
    const std::string name = reference.String();
    if (const auto found = entries.find(name); found != entries.end()) {
      bytes_resolved_ += found->second.bytes;
      return &found->second;
    }
    // Searching a fleet's entries for each of its contexts would take too long.
    const bool few = !entries.empty() && entries.size() <= 50;
    reference.Fail(absl::StrCat("there is no entry ", Quoted(name), " under ", list, "; ",
                                few ? Suggestion(name, Names(entries)) : "add it"));
    return nullptr;
  }

  absl::Status TakeError() { return std::exchange(error_, absl::OkStatus()); }

  const Host* host_;
  std::deque<EntryOrigin> origins_;
  absl::Status error_;  // Of all Fields.
  Entries clusters_;
  Entries users_;
  Entries contexts_;
  std::string current_;
  bool declares_contexts_ = false;
  size_t bytes_resolved_ = 0;
};

// `where` names the files in errors. Those that do not exist are skipped, and if that is all of
// them, the error is `if_none`.
absl::StatusOr<RestConfig> FromKubeconfigs(const Host& host, const std::string& where,
                                           const std::vector<std::string>& paths,
                                           const std::string& context, absl::string_view if_none) {
  Kubeconfig kubeconfig(&host);
  bool found = false;
  for (const std::string& path : paths) {
    const auto bytes = host.read_file(path, kMaxDocumentBytes);
    if (absl::IsNotFound(bytes.status())) continue;
    if (!bytes.ok()) return Within(path, bytes.status());
    if (auto status = kubeconfig.Add(path, *bytes); !status.ok()) return status;
    found = true;
  }
  if (!found) return Within(where, absl::NotFoundError(if_none));
  const auto name = kubeconfig.Choose(context);
  if (!name.ok()) return Within(where, name.status());
  auto config = kubeconfig.Resolve(*name);
  if (!config.ok()) return config;
  if (const auto status = CheckCredentials(host, *config); !status.ok()) {
    return Within(where, Within("context " + Quoted(*name), status));
  }
  return config;
}

absl::StatusOr<RestConfig> FromServiceAccount(const Host& host, const std::string& folder) {
  const HostPort service{.host = host.Variable("KUBERNETES_SERVICE_HOST")};
  const auto url = ParseApiServerUrl(
      absl::StrCat(service.ToString(), ":", host.Variable("KUBERNETES_SERVICE_PORT")), "https");
  if (!url.ok()) return Within("KUBERNETES_SERVICE_HOST and _PORT", url.status());
  const auto proxy = ProxyFor(host, *url);
  if (!proxy.ok()) return proxy.status();
  RestConfig config{
      .endpoint = {.url = url->ToString(), .proxy_url = *proxy},
      .ca_file = folder + "ca.crt",
      .token_file = folder + "token",
      .ns = host.read_file(folder + "namespace", kMaxCredentialFileBytes).value_or("")};
  absl::StripAsciiWhitespace(&config.ns);
  if (const auto status = CheckCredentials(host, config); !status.ok()) {
    return absl::Status(status.code(),
                        absl::StrCat("in-cluster credentials: ", status.message(),
                                     "; set automountServiceAccountToken, or pass --kubeconfig"));
  }
  return config;
}

}  // namespace

absl::StatusOr<RestConfig> LoadRestConfig(const Host& host, const KubeconfigChoice& choice) {
  if (!choice.path.empty()) {
    return FromKubeconfigs(host, choice.path, {choice.path}, choice.context,
                           "no such kubeconfig; check the path");
  }
  if (const std::string list = host.Variable("KUBECONFIG"); !list.empty()) {
    return FromKubeconfigs(host, "KUBECONFIG=" + list, absl::StrSplit(list, ':', absl::SkipEmpty()),
                           choice.context, "no such kubeconfig; correct the variable or unset it");
  }
  std::optional<absl::Status> pod_error;
  if (choice.context.empty() && !host.Variable("KUBERNETES_SERVICE_HOST").empty()) {
    auto config = FromServiceAccount(host, choice.service_account_folder + "/");
    if (!absl::IsNotFound(config.status())) return config;
    pod_error = config.status();
  }
  const std::string own = host.Variable("HOME") + "/.kube/config";
  if (pod_error && !host.read_file(own, kMaxDocumentBytes).ok()) return *pod_error;
  return FromKubeconfigs(host, own, {own}, choice.context,
                         "no such kubeconfig; pass --kubeconfig, set KUBECONFIG, or run in a pod");
}

absl::StatusOr<std::vector<KubeContext>> ParseAllContexts(const Host& host, const std::string& path,
                                                          absl::string_view bytes) {
  Kubeconfig kubeconfig(&host);
  if (auto status = kubeconfig.Add(path, bytes); !status.ok()) return status;
  // An empty or cut-off file must not pass for a fleet with no clusters.
  if (!kubeconfig.declares_contexts()) {
    return Within(path, absl::InvalidArgumentError(
                            "contexts: is missing; add one for each cluster, or `contexts: []`"));
  }
  std::vector<KubeContext> contexts;
  for (const std::string& name : kubeconfig.context_names()) {
    contexts.push_back({name, kubeconfig.Resolve(name)});
    if (kubeconfig.bytes_resolved() > kMaxExpandedBytes) {
      return Within(path, absl::InvalidArgumentError(absl::StrCat(
                              "contexts: their clusters and users add up to more than ",
                              kMaxExpandedBytes >> 20, " MiB; make the shared entries smaller")));
    }
  }
  return contexts;
}

absl::StatusOr<AccessRequest> ParseInlineKubeconfig(absl::string_view bytes) {
  Kubeconfig kubeconfig(nullptr);
  if (auto status = kubeconfig.Add("", bytes); !status.ok()) return status;
  const auto name = kubeconfig.Choose("");
  if (!name.ok()) return name.status();
  auto config = kubeconfig.Resolve(*name);
  if (!config.ok()) return config.status();
  ExecPlugin named = std::exchange(config->exec, std::nullopt).value_or(ExecPlugin());
  AccessRequest request{.config = *std::move(config),
                        .provider = std::move(named.command),
                        .args = std::move(named.args),
                        .env = std::move(named.env),
                        .config_json = std::move(named.config_json),
                        .api_version = std::move(named.api_version),
                        .provide_cluster_info = named.provide_cluster_info};
  if (auto status = CheckSelfContained(request); !status.ok()) return status;
  return request;
}

}  // namespace sharder
