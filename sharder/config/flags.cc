#include "sharder/config/flags.h"

#include "absl/strings/str_cat.h"

namespace sharder {
namespace {

constexpr ProgramFlag kFlagSpecs[] = {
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
    {"", "--workload-cluster-profiles", "NAMESPACE", "Serve each ClusterProfile in NAMESPACE."},
    {"", "--clusterprofile-provider-file", "FILE",
     "The credential plugins that those Secrets and\nClusterProfiles may name."},
    {"", "--workload-allowed-servers", "LIST",
     "The servers that a plugin may run for, and the\nproxies: host:port with *, and commas "
     "between."},
    {"Endpoints (the address 0 turns one off)", "--health-probe-bind-address", "ADDRESS",
     "/healthz and /readyz. Default: :8081."},
    {"", "--metrics-bind-address", "ADDRESS", "/metrics. Default: :8080."},
    {"", "--metrics-secure", "",
     "Serve metrics over HTTPS, to authorised callers\nonly. Default: true."},
    {"", "--metrics-count-objects", "",
     "Export each shard's number of objects. That takes\na watch of all their changes. Default: "
     "true."},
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

}  // namespace

absl::StatusOr<Flags> ParseFlags(const std::vector<std::string>& args) {
  return ParseFlags(kFlagSpecs, args);
}

std::string HelpText() {
  return absl::StrCat(
      "Usage: sharder [flags]\n\n"
      "Spreads Kubernetes objects over the shards of each ControllerRing.\n"
      "Flags take --name value or --name=value. Turn a switch off with --name=false.\n",
      DescribeFlags(kFlagSpecs),
      "\nEnvironment: KUBECONFIG, LEADER_ELECT, SERVICE_ACCOUNT_NAME, HTTPS_PROXY,\nHTTP_PROXY, "
      "NO_PROXY.\n");
}

}  // namespace sharder
