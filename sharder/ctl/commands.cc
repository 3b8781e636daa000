#include "sharder/ctl/commands.h"

#include <map>
#include <utility>

#include "absl/strings/str_split.h"
#include "sharder/api/names.h"
#include "sharder/ctl/table.h"

namespace sharder {
namespace {

using Store = decltype(FlagSpec::store);

template <typename Field>
Store Into(Field Invocation::*field) {
  return [field](Invocation& invocation, const std::string& value) {
    invocation.*field = value;
    return absl::OkStatus();
  };
}

Store Into(std::string AdminTarget::*field) {
  return [field](Invocation& invocation, const std::string& value) {
    invocation.admin.*field = value;
    invocation.admin.given = true;
    return absl::OkStatus();
  };
}

Store Into(bool Invocation::*field) {
  return [field](Invocation& invocation, const std::string& value) {
    if (value != "true" && value != "false") return absl::InvalidArgumentError("true or false");
    invocation.*field = value == "true";
    return absl::OkStatus();
  };
}

Store Into(std::vector<std::string> Invocation::*field) {
  return [field](Invocation& invocation, const std::string& value) {
    for (const absl::string_view item : absl::StrSplit(value, ',')) {
      (invocation.*field).emplace_back(item);
    }
    return absl::OkStatus();
  };
}

// For values that may hold commas.
Store Appending(std::vector<std::string> Invocation::*field) {
  return [field](Invocation& invocation, const std::string& value) {
    (invocation.*field).push_back(value);
    return absl::OkStatus();
  };
}

absl::Status StoreOutput(Invocation& invocation, const std::string& value) {
  invocation.json = value == "json";
  if (invocation.json || value == "table") return absl::OkStatus();
  return absl::InvalidArgumentError("table or json");
}

absl::Status StoreTimeout(Invocation& invocation, const std::string& value) {
  absl::Duration timeout;
  if (!absl::ParseDuration(value, &timeout) || timeout < absl::ZeroDuration()) {
    return absl::InvalidArgumentError("a duration such as 30s or 5m, or 0 for none");
  }
  invocation.timeout = timeout == absl::ZeroDuration() ? absl::InfiniteDuration() : timeout;
  return absl::OkStatus();
}

absl::Status StoreCluster(Invocation& invocation, const std::string& value) {
  invocation.cluster = value == kControlClusterName ? "" : value;
  return absl::OkStatus();
}

absl::Status StoreSource(Invocation& invocation, const std::string& value) {
  const std::map<std::string, Source> sources = {{"auto", Source::kAuto},
                                                 {"kubeconfig", Source::kKubeconfig},
                                                 {"cluster", Source::kCluster},
                                                 {"leader", Source::kLeader}};
  if (!sources.contains(value))
    return absl::InvalidArgumentError("auto, kubeconfig, cluster or leader");
  invocation.from = sources.at(value);
  return absl::OkStatus();
}

absl::Status StoreSharderNamespace(Invocation& invocation, const std::string& value) {
  if (!IsDnsLabel(value)) return absl::InvalidArgumentError("a namespace's name");
  invocation.sharder_ns = value;
  return absl::OkStatus();
}

// A second file would otherwise be dropped in silence.
absl::Status StoreFile(Invocation& invocation, const std::string& value) {
  if (value.empty() || !invocation.file.empty()) {
    return absl::InvalidArgumentError("one file, or - for standard input");
  }
  invocation.file = value;
  return absl::OkStatus();
}

std::vector<CommandSpec> MakeCommands() {
  const ArgSpec ring{"RING", WordKind::kRing};
  const ArgSpec any_ring{"RING", WordKind::kRing, false};
  const ArgSpec shard{"SHARD", WordKind::kShard};
  const FlagSpec cluster{"--cluster", "NAME", "Only this cluster; \"\" is the control cluster",
                         StoreCluster, WordKind::kCluster};
  const FlagSpec of_ring{"--ring", "RING", "The shard's ring, if several have such a shard",
                         Into(&Invocation::ring), WordKind::kRing};
  const FlagSpec no_namespace{"-n,--namespace", "NAME", "Has no effect: rings are cluster-scoped",
                              Into(&Invocation::ns)};
  const FlagSpec of_lease{"-n,--namespace", "NAME", "The namespace of the shard's Lease",
                          Into(&Invocation::ns)};
  const ArgSpec manifests{"FILE", WordKind::kAnything, false};
  const FlagSpec workload{"--workload", "NAME", "Only the Deployment or StatefulSet of this name",
                          Into(&Invocation::workload)};
  return {
      {"status",
       "Show rings, their shards and how objects are spread",
       {any_ring},
       {cluster,
        {"--no-counts", "", "Do not list objects to count them", Into(&Invocation::no_counts)},
        no_namespace},
       "Objects are counted by listing them, which takes a while in a large ring.",
       RunStatus},
      {"explain",
       "Say which shard has an object, which should, and why",
       {ring, {"RESOURCE", WordKind::kResource, false}, {"NAME", WordKind::kAnything, false}},
       {cluster, {"-n,--namespace", "NAME", "The object's namespace", Into(&Invocation::ns)}},
       "Name the object as RESOURCE [NAMESPACE/]NAME, or as RESOURCE/NAME. With the latter, RING\n"
       "may be left out if only one ring has the resource, and so it may with RESOURCE NAME -n.\n"
       "Example: sharderctl explain deploy/cart -n shop",
       RunExplain},
      {"problems",
       "List what needs attention",
       {any_ring},
       {cluster, no_namespace},
       "Exits with 1 if there is any problem. Hints do not count.",
       RunProblems},
      {"plan",
       "Count the objects that would move if shards changed",
       {ring},
       {{"--add", "SHARD[=WEIGHT]", "A shard that joins, is uncordoned or changes its weight",
         Into(&Invocation::add)},
        {"--remove", "SHARD", "A shard that stops", Into(&Invocation::remove), WordKind::kShard},
        {"--cordon", "SHARD", "A shard that is drained", Into(&Invocation::cordon),
         WordKind::kShard},
        {"--algorithm", "Ring|Rendezvous", "Another algorithm", Into(&Invocation::algorithm),
         WordKind::kChoice},
        cluster,
        no_namespace},
       "Changes nothing. The shard flags repeat, and take lists with commas.\n"
       "Example: sharderctl plan website --add shard-3,shard-4 --remove shard-0",
       RunPlan},
      {"events",
       "Follow assignments, drains and moves as they happen",
       {any_ring},
       {cluster, no_namespace},
       "Runs until it is interrupted or --timeout has passed. A reader that falls behind is told\n"
       "how many events it lost.",
       RunEvents},
      {"wait",
       "Wait until a ring is settled",
       {ring},
       {no_namespace},
       "Settled means that every object is where it belongs, given every change that was made to\n"
       "the ring and its Leases before the command. Exits with 1 once --timeout has passed.",
       RunWait},
      {"clusters",
       "Show each cluster's reachability, watches and credentials",
       {},
       {cluster, no_namespace},
       "",
       RunClusters},
      {"rbac",
       "Print the roles and bindings that a ring needs",
       {any_ring},
       {{"-f,--filename", "FILE",
         "Read the rings from FILE, or - for standard input, and ask no cluster", StoreFile},
        {"--cluster-wide", "", "One ClusterRole, also where Roles would do",
         Into(&Invocation::cluster_wide)},
        {"--cluster-scoped", "RESOURCE",
         "A custom resource that is not namespaced, if its CRD is not at hand",
         Into(&Invocation::cluster_scoped)},
        {"--service-account", "[NAMESPACE/]NAME", "The sharder's account, if it is not \"sharder\"",
         Into(&Invocation::service_account)}},
       "A ring whose namespaceSelector names its namespaces gets a Role in each.\n"
       "Example: sharderctl rbac -f ring.yaml | kubectl apply -f -",
       RunRbac},
      {"pause",
       "Stop rebalancing a ring; assignment and failover go on",
       {ring},
       {no_namespace},
       "Sets spec.paused with your kubeconfig.",
       RunPause},
      {"resume",
       "Let a paused ring rebalance again",
       {ring},
       {no_namespace},
       "Removes spec.paused with your kubeconfig.",
       RunResume},
      {"drain",
       "Cordon a shard, and wait until it is safe to stop",
       {shard},
       {of_ring, of_lease},
       "Annotates the shard's Lease with your kubeconfig, and refuses the last available shard.\n"
       "Exits with 1 once --timeout has passed. The cordon lasts until \"sharderctl uncordon\".",
       RunDrain},
      {"uncordon",
       "Let a drained shard have objects again",
       {shard},
       {of_ring, of_lease},
       "Removes the annotation from the shard's Lease with your kubeconfig.",
       RunUncordon},
      {"unlabel",
       "Remove a deleted ring's labels from its objects",
       {{"RING"}},
       {{"--dry-run", "", "Only count the objects", Into(&Invocation::dry_run)},
        {"--resource", "RESOURCE", "Only these, such as deployments.apps; default: all",
         Into(&Invocation::resources)},
        {"--flux", "", "It was a Flux ring; needs --resource", Into(&Invocation::flux)},
        {"--workload-kubeconfig", "FILE", "The objects are in this file's clusters",
         Into(&Invocation::workload_kubeconfig)},
        {"--cluster", "NAME", "Only this context of that file", StoreCluster}},
       "Uses your kubeconfig and needs no running sharder. Refuses while the ring exists.",
       RunUnlabel},
      {"inject",
       "Make shards of a controller's Pods, by putting sharder-run into its manifest",
       {manifests},
       {{"--ring", "RING", "The ring to join; required", Into(&Invocation::ring), WordKind::kRing},
        workload,
        {"--container", "NAME", "The controller's container, if there are several",
         Into(&Invocation::container)},
        {"--entrypoint", "WORD", "The image's entry point, if the container has no command",
         Appending(&Invocation::entrypoint)},
        {"--image", "IMAGE", "The sharder's image, which supplies sharder-run",
         Into(&Invocation::image)},
        {"-n,--namespace", "NAME", "Where it will be applied, if the manifest does not say",
         Into(&Invocation::ns)},
        {"--wrapper-flag", "FLAG", "For sharder-run, such as --wrapper-flag=--stop-timeout=20s",
         Appending(&Invocation::wrapper_flags)}},
       "Reads FILE, or standard input if that is - or missing, and prints YAML. Asks no cluster.\n"
       "Repeat --entrypoint for each word.\n"
       "Example: kubectl get deploy web -o yaml | sharderctl inject --ring web - | kubectl apply "
       "-f -",
       RunInject},
      {"uninject",
       "Take sharder-run out of a manifest again",
       {manifests},
       {workload},
       "Reads FILE, or standard input if that is - or missing, and prints YAML. Asks no cluster.",
       RunUninject},
      {"version",
       "Print the versions of sharderctl and the sharder",
       {},
       {{"--client", "", "Do not ask the sharder", Into(&Invocation::client_only)}},
       "",
       RunVersion},
      {"completion",
       "Print a shell's completion script",
       {{"bash|zsh|fish", WordKind::kChoice}},
       {},
       "bash, zsh: source <(sharderctl completion bash)\n"
       "fish:      sharderctl completion fish | source",
       RunCompletion},
      // The parser answers this one.
      {"help", "Describe a command", {{"COMMAND", WordKind::kCommand, false}}, {}, "", nullptr},
  };
}

}  // namespace

const std::vector<CommandSpec>& Commands() {
  static const std::vector<CommandSpec> commands = MakeCommands();
  return commands;
}

const CommandSpec* FindCommand(const std::string& name) {
  for (const CommandSpec& command : Commands()) {
    if (command.name == name) return &command;
  }
  return nullptr;
}

const std::vector<FlagSpec>& GlobalFlags() {
  static const std::vector<FlagSpec> flags = {
      {"--address", "HOST:PORT", "A sharder's admin API; default: 127.0.0.1:8082, if it listens",
       Into(&AdminTarget::address), WordKind::kAnything, "SHARDERCTL_ADDRESS"},
      {"--from", "auto|kubeconfig|cluster|leader", "Who answers; all but auto ignore the address",
       StoreSource, WordKind::kChoice},
      {"-o,--output", "table|json", "For people or for scripts", StoreOutput, WordKind::kChoice},
      {"--timeout", "DURATION", "Default: 1m; none for wait, drain, events and unlabel",
       StoreTimeout},
      {"--kubeconfig", "FILE", "Default: $KUBECONFIG, or ~/.kube/config",
       Into(&Invocation::kubeconfig)},
      {"--context", "NAME", "The kubeconfig's context", Into(&Invocation::context)},
      {"--sharder-namespace", "NAME", "Where the sharder runs, if it is not found",
       StoreSharderNamespace, WordKind::kAnything, "SHARDERCTL_SHARDER_NAMESPACE"},
      {"--sharder-config", "FILE",
       "Its config file, if that is not in a ConfigMap that you may get",
       Into(&Invocation::sharder_config), WordKind::kAnything, "SHARDERCTL_SHARDER_CONFIG"},
      {"--tls-ca-file", "FILE", "The CA of the sharder's certificate", Into(&AdminTarget::ca_file),
       WordKind::kAnything, "SHARDERCTL_TLS_CA_FILE"},
      {"--tls-cert-file", "FILE", "Your client certificate", Into(&AdminTarget::cert_file),
       WordKind::kAnything, "SHARDERCTL_TLS_CERT_FILE"},
      {"--tls-key-file", "FILE", "Its key", Into(&AdminTarget::key_file), WordKind::kAnything,
       "SHARDERCTL_TLS_KEY_FILE"},
      {"--tls-server-name", "NAME", "The name in the sharder's certificate, if it is not HOST",
       Into(&AdminTarget::server_name), WordKind::kAnything, "SHARDERCTL_TLS_SERVER_NAME"},
  };
  return flags;
}

}  // namespace sharder
