#include "sharder/config/settings.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"
#include "sharder/config/config_file.h"
#include "sharder/config/flags.h"
#include "sharder/fleet/access/provider_file.h"
#include "sharder/kube/config/identity.h"
#include "sharder/kube/config/kubeconfig.h"
#include "sharder/kube/config/proxy.h"
#include "sharder/pki/pem.h"
#include "sharder/yaml/field.h"
#include "sharder/yaml/suggest.h"

namespace sharder {
namespace {

// Typed access to flags or variables. One that was not given leaves its target alone, and the
// first fault goes to `error`.
class FlagReader {
 public:
  FlagReader(const Flags& flags, absl::Status& error) : flags_(flags), error_(error) {}

  std::string Text(const std::string& name) const {
    const auto found = flags_.find(name);
    return found == flags_.end() ? "" : found->second;
  }

  void Bool(const std::string& name, bool& target) const {
    if (Text(name).empty()) return;
    const auto value = ParseBool(Text(name));
    if (!value) Fail(name, absl::StrCat(Quoted(Text(name)), " is neither true nor false"));
    target = value.value_or(target);
  }

  void Address(const std::string& name, std::optional<HostPort>& target) const {
    if (!flags_.contains(name)) return;
    const auto parsed = ParseBindAddress(Text(name));
    Check(name, parsed.status());
    target = parsed.value_or(target);
  }

  std::string Namespace(const std::string& name) const {
    std::string ns = Text(name);
    if (!ns.empty() && !IsDnsLabel(ns)) {
      Fail(name, absl::StrCat(Quoted(ns), " is not a namespace; name exactly one"));
    }
    return ns;
  }

  template <typename T>
  void Choice(const std::string& name, const std::vector<std::pair<std::string, T>>& choices,
              T& target) const {
    const std::string text = absl::AsciiStrToLower(Text(name));
    if (text.empty()) return;
    std::vector<std::string> spellings;
    for (const auto& [spelling, value] : choices) {
      if (spelling == text) {
        target = value;
        return;
      }
      spellings.push_back(spelling);
    }
    Fail(name, absl::StrCat("unknown value ", Quoted(text), "; ", Suggestion(text, spellings)));
  }

  void Fail(absl::string_view name, absl::string_view message) const {
    Check(name, absl::InvalidArgumentError(message));
  }
  void Check(absl::string_view name, const absl::Status& status) const {
    error_.Update(Within(name, status));
  }

 private:
  const Flags& flags_;
  absl::Status& error_;
};

void ApplyLogFlags(const FlagReader& flags, Settings& settings) {
  using Time = LogSettings::Time;
  LogSettings& log = settings.log;
  flags.Bool("--zap-devel", log.console);
  if (log.console) log.level = LogLevel::kDebug;
  flags.Choice("--zap-encoder", {{"json", false}, {"console", true}}, log.console);
  if (int depth = 0; absl::SimpleAtoi(flags.Text("--zap-log-level"), &depth) && depth > 0) {
    log.level = LogLevel::kDebug;
  } else {
    flags.Choice("--zap-log-level",
                 {{"debug", LogLevel::kDebug},
                  {"info", LogLevel::kInfo},
                  {"warn", LogLevel::kWarning},
                  {"error", LogLevel::kError},
                  {"panic", LogLevel::kError}},
                 log.level);
  }
  flags.Choice("--zap-time-encoding",
               {{"iso8601", Time::kIso8601},
                {"rfc3339", Time::kRfc3339},
                {"rfc3339nano", Time::kRfc3339Nano},
                {"epoch", Time::kEpoch},
                {"millis", Time::kMillis},
                {"nanos", Time::kNanos},
                {"nano", Time::kNanos}},
               log.time);
  if (!flags.Text("--zap-stacktrace-level").empty()) {
    settings.notes.emplace_back("--zap-stacktrace-level has no effect: logs have no stack traces");
  }
}

bool Collide(const HostPort& a, const HostPort& b) {
  return a.port != 0 && a.port == b.port && (a.host == b.host || a.host.empty() || b.host.empty());
}

void ApplyEndpointFlags(const FlagReader& flags, Settings& settings) {
  const std::pair<std::string, std::optional<HostPort>&> endpoints[] = {
      {"--health-probe-bind-address", settings.health},
      {"--metrics-bind-address", settings.metrics},
      {"--admin-bind-address", settings.admin}};
  flags.Bool("--metrics-secure", settings.metrics_secure);
  for (const auto& [name, address] : endpoints) flags.Address(name, address);
  flags.Bool("--metrics-count-objects", settings.sharder.count_objects);
  settings.sharder.count_objects &= settings.metrics.has_value();
  for (const auto& [name, address] : endpoints) {
    for (const auto& [other_name, other] : endpoints) {
      if (name != other_name && address && other && Collide(*address, *other)) {
        flags.Fail(name, absl::StrCat("port ", address->port.value_or(0), " is also that of ",
                                      other_name, "; give each a port of its own"));
      }
    }
  }
}

void ApplyAdminTlsFlags(const FlagReader& flags, const Host& host, Settings& settings) {
  const std::string cert = "--admin-tls-cert-file";
  const std::string key = "--admin-tls-key-file";
  const std::string ca = "--admin-client-ca-file";
  const std::string all_three = absl::StrCat(cert, ", ", key, " and ", ca);
  if ((flags.Text(cert) + flags.Text(key) + flags.Text(ca)).empty()) {
    if (settings.admin && !settings.admin->loopback()) {
      flags.Fail("--admin-bind-address",
                 absl::StrCat(Quoted(settings.admin->ToString()),
                              " is not on loopback; use 127.0.0.1, or set ", all_three));
    }
    return;
  }
  const auto read = [&](const std::string& name) -> std::string {
    const std::string path = flags.Text(name);
    if (path.empty()) flags.Fail(name, absl::StrCat("is missing; TLS needs ", all_three));
    auto pem = host.read_file(path, kMaxCredentialFileBytes);
    flags.Check(name, Within(path, pem.ok() ? CheckStrictPem(*pem) : pem.status()));
    return std::move(pem).value_or("");
  };
  const std::string cert_pem = read(cert);
  const std::string key_pem = read(key);
  flags.Check(ca, Within(flags.Text(ca), CheckCertificates(read(ca)).status()));
  flags.Check(cert, Within(flags.Text(cert), CheckCertificates(cert_pem).status()));
  flags.Check(key, Within(flags.Text(key), CheckKey(key_pem, cert_pem)));
  settings.admin_tls = {flags.Text(cert), flags.Text(key), flags.Text(ca)};
}

// One bad context must not keep the other clusters from being served, so only a file that is of
// no use at all stops the start.
absl::Status CheckWorkloadKubeconfig(const Host& host, const std::string& path) {
  const auto bytes = host.read_file(path, kMaxDocumentBytes);
  if (!bytes.ok()) return Within(path, bytes.status());
  const auto contexts = ParseAllContexts(host, path, *bytes);
  if (!contexts.ok()) return contexts.status();
  absl::Status first_fault;
  for (const KubeContext& context : *contexts) {
    const absl::Status status = context.config.ok()
                                    ? Within(path, CheckCredentials(host, *context.config))
                                    : context.config.status();
    if (status.ok()) return status;
    first_fault.Update(status);
  }
  return first_fault;
}

void ApplyFleetFlags(const FlagReader& flags, const Host& host, FleetConfig& fleet) {
  fleet.kubeconfig_path = flags.Text("--workload-kubeconfig");
  fleet.secrets_namespace = flags.Namespace("--workload-secrets");
  fleet.profiles_namespace = flags.Namespace("--workload-cluster-profiles");
  fleet.proxy_variables = ProxyVariables(host);
  flags.Bool("--workload-secrets-cluster-api", fleet.cluster_api);
  if (fleet.cluster_api && fleet.secrets_namespace.empty()) {
    flags.Fail("--workload-secrets-cluster-api", "needs --workload-secrets=NAMESPACE beside it");
  }
  if (!fleet.kubeconfig_path.empty()) {
    flags.Check("--workload-kubeconfig", CheckWorkloadKubeconfig(host, fleet.kubeconfig_path));
  }
}

void ApplyPluginFlags(const FlagReader& flags, const Host& host, Settings& settings) {
  const std::string file_flag = "--clusterprofile-provider-file";
  const std::string servers_flag = "--workload-allowed-servers";
  FleetConfig& fleet = settings.sharder.fleet;
  const auto servers = AllowedServers::Parse(flags.Text(servers_flag));
  flags.Check(servers_flag, servers.status());
  fleet.allowed_servers = servers.value_or(AllowedServers());
  fleet.provider_file = flags.Text(file_flag);
  if (!fleet.provider_file.empty()) {
    const auto bytes = host.read_file(fleet.provider_file, kMaxProviderFileBytes);
    flags.Check(file_flag,
                Within(fleet.provider_file,
                       bytes.ok() ? ParseProviderFile(*bytes).status() : bytes.status()));
    if (fleet.allowed_servers.empty()) {
      settings.notes.push_back(absl::StrCat(file_flag, " has no effect without ", servers_flag));
    }
  }
  for (const std::string& name : {file_flag, servers_flag}) {
    if (flags.Text(name).empty() || fleet.has_objects()) continue;
    settings.notes.push_back(absl::StrCat(
        name, " has no effect without --workload-secrets or --workload-cluster-profiles"));
  }
}

absl::StatusOr<ConfigFile> LoadConfigFile(const Host& host, const std::string& path) {
  if (path.empty()) return ConfigFile();
  const auto bytes = host.read_file(path, kMaxConfigFileBytes);
  if (!bytes.ok()) {
    return Within(path, {bytes.status().code(),
                         absl::StrCat(bytes.status().message(), "; check the path in --config")});
  }
  auto file = ParseConfigFile(*bytes);
  if (!file.ok()) return Within(path, file.status());
  return file;
}

}  // namespace

absl::StatusOr<Settings> LoadSettings(const std::vector<std::string>& args, const Host& host,
                                      absl::string_view version) {
  const auto given = ParseFlags(args);
  if (!given.ok()) return given.status();
  absl::Status error;
  const FlagReader flags(*given, error);
  const auto asked = [&](const std::string& name) {
    return given->contains(name) && ParseBool(flags.Text(name)).value_or(true);
  };
  if (asked("--help")) return Settings{.output = HelpText()};
  if (asked("--version")) return Settings{.output = absl::StrCat("sharder ", version, "\n")};

  auto file = LoadConfigFile(host, flags.Text("--config"));
  if (!file.ok()) return file.status();
  Settings settings = std::move(file->settings);
  SharderOptions& options = settings.sharder;
  FlagReader(host.variables, error).Bool("LEADER_ELECT", file->leader_elect);
  flags.Bool("--leader-elect", file->leader_elect);
  if (file->leader_elect) options.election = file->election;
  ApplyLogFlags(flags, settings);
  ApplyEndpointFlags(flags, settings);
  ApplyAdminTlsFlags(flags, host, settings);
  ApplyFleetFlags(flags, host, options.fleet);
  ApplyPluginFlags(flags, host, settings);
  if (!error.ok()) return error;

  const std::string kubeconfig = flags.Text("--kubeconfig");
  auto control = LoadRestConfig(host, {.path = kubeconfig.empty() ? file->kubeconfig : kubeconfig});
  if (!control.ok()) return control.status();
  // Only messages use it: the election and the default selector stay where the original has them.
  if (!host.Variable("KUBERNETES_SERVICE_HOST").empty() && IsDnsLabel(control->ns)) {
    options.own_namespace = control->ns;
  }
  if (const std::string account(host.Variable("SERVICE_ACCOUNT_NAME")); IsDnsSubdomain(account)) {
    options.own_account = account;
  }
  options.control_cluster = *std::move(control);
  return settings;
}

}  // namespace sharder
