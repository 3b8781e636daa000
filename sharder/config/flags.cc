#include "sharder/config/flags.h"

#include <algorithm>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "sharder/base/text.h"
#include "sharder/yaml/suggest.h"

namespace sharder {
namespace {

struct FlagSpec {
  absl::string_view heading;  // Starts a new part of the help.
  absl::string_view name;
  absl::string_view value;  // Empty for a switch, whose value is optional.
  absl::string_view help;
};

constexpr FlagSpec kFlagSpecs[] = {
    {"General", "--config", "FILE", "A SharderConfig file. Flags override it."},
    {"", "--kubeconfig", "FILE",
     "The control cluster. Default: $KUBECONFIG, the pod's\nservice account, ~/.kube/config."},
    {"", "--leader-elect", "", "Work only while holding the election Lease.\nDefault: true."},
    {"", "--help", "", "Print this text. Also -h."},
    {"", "--version", "", "Print the version."},
    {"Workload clusters", "--workload-kubeconfig", "FILE",
     "Serve each context in FILE as a cluster."},
    {"", "--workload-secrets", "NAMESPACE",
     "Serve the clusters that multicluster-runtime and\nArgo CD Secrets in NAMESPACE describe."},
    {"", "--workload-secrets-cluster-api", "", "Also use Cluster API's admin kubeconfigs there."},
    {"Endpoints (the address 0 turns one off)", "--health-probe-bind-address", "ADDRESS",
     "/healthz and /readyz. Default: :8081."},
    {"", "--metrics-bind-address", "ADDRESS", "/metrics. Default: :8080."},
    {"", "--metrics-secure", "",
     "Serve metrics over HTTPS, to authorised callers\nonly. Default: true."},
    {"", "--admin-bind-address", "ADDRESS",
     "The API for sharderctl. Default: 127.0.0.1:8082.\nBeyond loopback it needs the next three."},
    {"", "--admin-tls-cert-file", "FILE", "The admin API's certificate."},
    {"", "--admin-tls-key-file", "FILE", "Its key."},
    {"", "--admin-client-ca-file", "FILE", "The CA that signs clients' certificates."},
    {"Logs", "--zap-log-level", "LEVEL", "debug, info, warn or error. Default: info."},
    {"", "--zap-encoder", "FORMAT", "json or console. Default: json."},
    {"", "--zap-devel", "", "Make debug and console the defaults."},
    {"", "--zap-time-encoding", "FORMAT",
     "iso8601, rfc3339, rfc3339nano, epoch, millis or\nnanos. Default: iso8601."},
    {"", "--zap-stacktrace-level", "LEVEL", "Accepted, but has no effect."},
};

absl::Status UnexpectedArgument(absl::string_view arg) {
  std::vector<std::string> names;
  for (const FlagSpec& spec : kFlagSpecs) names.emplace_back(spec.name);
  const absl::string_view name = arg.substr(0, arg.find('='));  // The value may be a credential.
  const std::string nearest = Nearest(name, names);
  return absl::InvalidArgumentError(absl::StrCat(
      absl::StartsWith(arg, "-") ? "unknown flag " : "unexpected argument ", Quoted(name), "; ",
      nearest.empty() ? "see --help" : absl::StrCat("did you mean ", nearest, "?")));
}

// CLI11 takes the arguments last to first, and would give `--name=` the next one as its value.
std::vector<std::string> ForCli11(const std::vector<std::string>& args) {
  std::vector<std::string> words;
  for (const std::string& arg : args) {
    if (absl::StartsWith(arg, "--") && arg.find('=') == arg.size() - 1) {
      words.insert(words.end(), {arg.substr(0, arg.size() - 1), ""});
    } else {
      words.push_back(arg == "-h" ? "--help" : arg);
    }
  }
  std::reverse(words.begin(), words.end());
  return words;
}

}  // namespace

absl::StatusOr<Flags> ParseFlags(const std::vector<std::string>& args) {
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  for (const FlagSpec& spec : kFlagSpecs) {
    // Even a value that must be there is optional to CLI11, or it would take the next flag for it.
    app.add_option(std::string(spec.name))
        ->expected(0, 1)
        ->default_str(spec.value.empty() ? "true" : std::string(1, '\0'))
        ->take_last();
  }
  try {
    app.parse(ForCli11(args));
  } catch (const CLI::Error& error) {
    return absl::InvalidArgumentError(absl::StrCat(Printable(error.what()), "; see --help"));
  }
  if (const auto extras = app.remaining(); !extras.empty()) return UnexpectedArgument(extras[0]);

  Flags flags;
  for (const FlagSpec& spec : kFlagSpecs) {
    const std::string name(spec.name);
    const auto& values = app.get_option(name)->results();
    if (values.empty()) continue;
    if (absl::StrContains(values.back(), '\0')) {
      return absl::InvalidArgumentError(
          absl::StrCat(name, ": has no value; write ", name, "=", spec.value));
    }
    flags[name] = values.back();
  }
  return flags;
}

std::string HelpText() {
  constexpr int kColumn = 39;
  std::string text =
      "Usage: sharder [flags]\n\n"
      "Spreads Kubernetes objects over the shards of each ControllerRing.\n"
      "Flags take --name value or --name=value. Turn a switch off with --name=false.\n";
  for (const FlagSpec& spec : kFlagSpecs) {
    if (!spec.heading.empty()) absl::StrAppend(&text, "\n", spec.heading, ":\n");
    absl::StrAppendFormat(
        &text, "%-*s%s\n", kColumn, absl::StrCat("  ", spec.name, " ", spec.value),
        absl::StrReplaceAll(spec.help, {{"\n", "\n" + std::string(kColumn, ' ')}}));
  }
  return text + "\nEnvironment: KUBECONFIG, LEADER_ELECT, HTTPS_PROXY, HTTP_PROXY, NO_PROXY.\n";
}

}  // namespace sharder
