#include "sharder/config/config_file.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"
#include "sharder/yaml/field.h"

namespace sharder {
namespace {

void ExpectValue(const Field& field, absl::string_view expected) {
  if (field.given() && field.String() != expected) field.Fail(absl::StrCat("must be ", expected));
}

// As in Go, zero stands for the default.
void ReadPeriod(const Field& field, absl::Duration most, absl::Duration& period) {
  const absl::Duration value = field.Duration().value_or(absl::ZeroDuration());
  if (value == absl::ZeroDuration()) return;
  if (value < absl::Milliseconds(10) || value > most) {
    field.Fail(absl::StrCat("must be from 10ms to ", absl::FormatDuration(most)));
  }
  period = value;
}

void ReadClientConnection(const Field& section, ConfigFile& file) {
  constexpr int kMost = 1'000'000'000;
  constexpr int kClientGoBurst = 10;
  section.Known({"kubeconfig", "qps", "burst", "acceptContentTypes", "contentType"});
  file.kubeconfig = section["kubeconfig"].String();
  const double qps = section["qps"].Number(-kMost, kMost).value_or(0);
  const int burst = section["burst"].Integer(-kMost, kMost).value_or(0);
  if (qps <= 0) return;
  file.settings.sharder.qps = qps;
  file.settings.sharder.burst = burst > 0 ? burst : kClientGoBurst;
}

void ReadLeaderElection(const Field& section, ConfigFile& file) {
  section.Known({"leaderElect", "resourceName", "resourceNamespace", "resourceLock",
                 "leaseDuration", "renewDeadline", "retryPeriod"});
  ElectionConfig& election = file.election;
  file.leader_elect = section["leaderElect"].Bool().value_or(true);
  ExpectValue(section["resourceLock"], "leases");
  if (const Field name = section["resourceName"]; name.given()) {
    election.name = name.String();
    if (!IsDnsSubdomain(election.name)) {
      name.Fail("must be a Lease's name; use lower-case letters, digits, '-' and '.'");
    }
  }
  if (const Field ns = section["resourceNamespace"]; ns.given()) {
    election.ns = ns.String();
    if (!IsDnsLabel(election.ns)) {
      ns.Fail("must be a namespace's name; use up to 63 lower-case letters, digits and '-'");
    }
  }
  ReadPeriod(section["leaseDuration"], absl::Hours(24), election.lease_duration);
  ReadPeriod(section["renewDeadline"], absl::Hours(24), election.renew_deadline);
  ReadPeriod(section["retryPeriod"], absl::Hours(24), election.retry_period);
  // The same two rules as client-go's, and a Lease holds whole seconds.
  if (election.lease_duration < absl::Seconds(1)) {
    section["leaseDuration"].Fail("must be at least 1s");
  } else if (election.renew_deadline >= election.lease_duration) {
    section["renewDeadline"].Fail(absl::StrCat("is ", absl::FormatDuration(election.renew_deadline),
                                               "; make it shorter than the leaseDuration of ",
                                               absl::FormatDuration(election.lease_duration)));
  } else if (election.retry_period * 1.2 >= election.renew_deadline) {
    section["retryPeriod"].Fail(
        absl::StrCat("is ", absl::FormatDuration(election.retry_period),
                     "; make 1.2 times that shorter than the renewDeadline of ",
                     absl::FormatDuration(election.renew_deadline)));
  }
}

void ReadEndpoint(const Field& section, std::optional<HostPort>& address) {
  const Field field = section.Known({"bindAddress"})["bindAddress"];
  if (!field.given()) return;
  const auto parsed = ParseBindAddress(field.String());
  field.Check(parsed.status());
  if (parsed.ok()) address = *parsed;
}

void ReadController(const Field& section, SharderOptions& options) {
  const Field sharder = section.Known({"sharder"})["sharder"];
  sharder.Known({"syncPeriod", "concurrentMoves"});
  ReadPeriod(sharder["syncPeriod"], absl::Hours(24 * 365), options.sync_period);
  options.concurrent_moves =
      sharder["concurrentMoves"].Integer(1, 100'000).value_or(options.concurrent_moves);
}

void ReadNamespaceSelector(const Field& field, Selector& selector) {
  if (!field.given()) return;
  // A slip in one of these names would quietly select every namespace.
  field.Known({"matchLabels", "matchExpressions"});
  for (const Field& expression : field["matchExpressions"].Elements()) {
    expression.Known({"key", "operator", "values"})["values"].Elements();
  }
  const auto json = JsonDocument::Parse(field.ToJson(Field::Scalars::kAllStrings).text());
  const auto parsed = json.ok() ? Selector::Parse(json->root()) : json.status();
  field.Check(parsed.status());
  if (parsed.ok()) selector = *parsed;
}

// The fields that only a webhook or a Go program has a use for. Their names are checked all the
// same, because a field that does matter may have slipped in among them.
std::vector<std::string> FindIgnoredFields(const Field& root) {
  std::vector<std::string> ignored;
  const auto note = [&ignored](const Field& field) {
    if (field.given()) ignored.push_back(field.path());
  };
  note(root["clientConnection"]["acceptContentTypes"]);
  note(root["clientConnection"]["contentType"]);
  note(root["debugging"].Known({"enableProfiling", "enableContentionProfiling"}));
  const Field webhook = root["webhook"].Known({"server", "config"});
  note(webhook["server"].Known({"certDir", "certName", "keyName"}));
  const Field config =
      webhook["config"].Known({"annotations", "clientConfig", "namespaceSelector"});
  note(config["annotations"]);
  note(config["clientConfig"].Known({"url", "service", "caBundle"}));
  config["clientConfig"]["service"].Known({"namespace", "name", "path", "port"});
  return ignored;
}

}  // namespace

absl::StatusOr<std::optional<HostPort>> ParseBindAddress(absl::string_view text) {
  if (text == "0") return std::optional<HostPort>();
  if (auto address = HostPort::Parse(text); address && address->port) return address;
  return absl::InvalidArgumentError(absl::StrCat(
      Quoted(text), " is not an address; write \":8080\", \"127.0.0.1:8080\" or \"[::1]:8080\", ",
      "or \"0\" to turn it off"));
}

absl::StatusOr<ConfigFile> ParseConfigFile(absl::string_view bytes) {
  const auto document = ParseDocument(bytes);
  if (!document.ok()) return document.status();
  absl::Status error;
  const Field root(*document, error);
  ExpectValue(root["kind"], "SharderConfig");
  ExpectValue(root["apiVersion"], "config.sharding.timebertt.dev/v1alpha1");
  // Kustomize needs `metadata` in any file that it patches.
  root.Known({"apiVersion", "kind", "metadata", "clientConnection", "leaderElection", "health",
              "metrics", "controller", "webhook", "debugging", "gracefulShutDown"});

  ConfigFile file;
  Settings& settings = file.settings;
  if (!root.given()) settings.notes.emplace_back("the config file is empty: using the defaults");
  if (const auto ignored = FindIgnoredFields(root); !ignored.empty()) {
    settings.notes.push_back(absl::StrCat("these fields of the config file have no effect here: ",
                                          absl::StrJoin(ignored, ", ")));
  }
  ReadClientConnection(root["clientConnection"], file);
  ReadLeaderElection(root["leaderElection"], file);
  ReadEndpoint(root["health"], settings.health);
  ReadEndpoint(root["metrics"], settings.metrics);
  ReadController(root["controller"], settings.sharder);
  ReadNamespaceSelector(root["webhook"]["config"]["namespaceSelector"],
                        settings.sharder.default_namespace_selector);
  if (const auto timeout = root["gracefulShutDown"].Duration()) {
    settings.shutdown_timeout =
        *timeout < absl::ZeroDuration() ? absl::InfiniteDuration() : *timeout;
  }
  if (!error.ok()) return error;
  return file;
}

}  // namespace sharder
