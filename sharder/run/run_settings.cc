#include "sharder/run/run_settings.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"
#include "sharder/cli/program_flags.h"
#include "sharder/kube/config/identity.h"
#include "sharder/kube/config/kubeconfig.h"
#include "sharder/protocol/wrapper_paths.h"
#include "sharder/yaml/field.h"

namespace sharder {
namespace {

constexpr ProgramFlag kRunFlags[] = {
    {"The shard", "--ring", "NAME", "The ControllerRing. Required."},
    {"", "--name", "NAME", "The shard and its Lease. Default: the host name."},
    {"", "--lease-namespace", "NAMESPACE", "Default: that of the Pod or the kubeconfig."},
    {"", "--lease-duration", "DURATION", "In whole seconds. Default: 15s."},
    {"", "--kubeconfig", "FILE",
     "The cluster. Default: $KUBECONFIG, the Pod's\nservice account, ~/.kube/config."},
    {"The controller", "--controller-kubeconfig", "FILE",
     "Write the controller's kubeconfig here, for one\nthat takes it as a flag. $KUBECONFIG names "
     "it too."},
    {"", "--election-leases", "PATTERNS",
     "The Leases of its own leader election, with commas\nand *. Default: recognise them."},
    {"", "--filter-gets", "",
     "Hide other shards' objects from a GET by name too,\nfor one that does not read from its "
     "cache."},
    {"", "--start-timeout", "DURATION",
     "How long it may take to send its first request and\nto pass its liveness probe. Default: "
     "30s."},
    {"", "--stop-timeout", "DURATION",
     "How long it may take to exit for a restart.\nDefault: 10s."},
    {"Health and metrics", "--http-address", "ADDRESS",
     "Serve /healthz, /readyz and /metrics. Default: off."},
    {"", "--liveness-probe", "JSON",
     "The controller's own probe, as a Pod has it, which\n/healthz asks while the controller "
     "runs."},
    {"", "--readiness-probe", "JSON", "The same for /readyz."},
    {"Other", "--install", "FOLDER",
     "Copy sharder-run there, in a form that runs in any\nimage, and exit."},
    {"", "--help", "", "Print this text. Also -h."},
    {"", "--version", "", "Print the version."},
};

constexpr absl::string_view kRunUsage = "sharder-run --ring NAME [flags] -- COMMAND [ARGUMENT...]";

// Keeps the first fault, so that all flags can be read before it is looked at.
class RunFlagReader {
 public:
  explicit RunFlagReader(Flags flags) : flags_(std::move(flags)) {}

  bool Has(const std::string& flag) const { return flags_.contains(flag); }
  std::string Text(const std::string& flag, const std::string& fallback = "") const {
    return Has(flag) ? flags_.at(flag) : fallback;
  }

  void Require(bool holds, absl::string_view flag, absl::string_view message) {
    if (!holds) status.Update(absl::InvalidArgumentError(absl::StrCat(flag, ": ", message)));
  }

  void ReadDuration(const std::string& flag, absl::Duration& value) {
    Require(!Has(flag) || (absl::ParseDuration(Text(flag), &value) && value >= absl::Seconds(1) &&
                           value <= absl::Hours(24)),
            flag, "must be a duration from 1s to 24h, such as 15s");
  }

  std::optional<ControllerProbe> ReadProbe(const std::string& flag) {
    if (!Has(flag)) return std::nullopt;
    const absl::StatusOr<ControllerProbe> probe = ControllerProbe::Parse(Text(flag));
    Require(probe.ok(), flag, probe.status().message());
    return probe.ok() ? std::optional(*probe) : std::nullopt;
  }

  absl::Status status;

 private:
  const Flags flags_;
};

void ReadShard(RunFlagReader& flags, const std::string& host_name, SupervisorOptions& shard) {
  const auto is_name = [](const std::string& text) {
    return IsLabelValue(text) && IsDnsSubdomain(text);
  };
  const absl::string_view rule =
      " is no valid name; use at most 63 lower-case letters, digits, - and .";
  shard.ring = flags.Text("--ring");
  flags.Require(!shard.ring.empty(), "--ring", absl::StrCat("is missing; usage: ", kRunUsage));
  flags.Require(is_name(shard.ring), "--ring", absl::StrCat(Quoted(shard.ring), rule));
  shard.name = flags.Text("--name", host_name);
  flags.Require(is_name(shard.name), "--name", absl::StrCat(Quoted(shard.name), rule));
  shard.lease_namespace = flags.Text("--lease-namespace");
  flags.Require(!flags.Has("--lease-namespace") || IsDnsLabel(shard.lease_namespace),
                "--lease-namespace",
                Quoted(shard.lease_namespace) + " is not the name of a namespace");
  flags.ReadDuration("--lease-duration", shard.lease_duration);
  flags.Require(shard.lease_duration % absl::Seconds(1) == absl::ZeroDuration(), "--lease-duration",
                "must be a whole number of seconds, such as 15s");
  flags.ReadDuration("--stop-timeout", shard.stop_timeout);
}

absl::StatusOr<RestConfig> LoadCluster(const Host& host, const std::string& kubeconfig) {
  KubeconfigChoice choice{.path = kubeconfig};
  const std::string moved(kWrapperCredentialsFolder);
  if (!absl::IsNotFound(host.read_file(moved + "/token", kMaxCredentialFileBytes).status())) {
    choice.service_account_folder = moved;
  }
  return LoadRestConfig(host, choice);
}

}  // namespace

absl::StatusOr<RunSettings> LoadRunSettings(const std::vector<std::string>& args, const Host& host,
                                            const std::string& host_name,
                                            const std::string& version) {
  const auto dashes = std::find(args.begin(), args.end(), "--");
  const absl::StatusOr<Flags> parsed = ParseFlags(kRunFlags, {args.begin(), dashes});
  if (!parsed.ok() && dashes == args.end()) {
    return absl::InvalidArgumentError(
        absl::StrCat(parsed.status().message(), " (the controller's command comes after --)"));
  }
  if (!parsed.ok()) return parsed.status();
  RunFlagReader flags(*parsed);
  if (flags.Has("--help")) {
    return RunSettings{
        .output = absl::StrCat(
            "Usage: ", kRunUsage,
            "\n\nRuns a controller that knows nothing of sharding as a shard of a ring.\n",
            DescribeFlags(kRunFlags))};
  }
  if (flags.Has("--version"))
    return RunSettings{.output = absl::StrCat("sharder-run ", version, "\n")};
  if (!flags.Text("--install").empty())
    return RunSettings{.install_folder = flags.Text("--install")};

  RunSettings settings{
      .command = {dashes == args.end() ? dashes : dashes + 1, args.end()},
      .controller_kubeconfig = flags.Text("--controller-kubeconfig"),
      .election_leases = absl::StrSplit(flags.Text("--election-leases"), ',', absl::SkipEmpty()),
      .liveness = flags.ReadProbe("--liveness-probe"),
      .readiness = flags.ReadProbe("--readiness-probe")};
  ReadShard(flags, host_name, settings.shard);
  const std::optional<bool> filter_gets = ParseBool(flags.Text("--filter-gets", "false"));
  flags.Require(filter_gets.has_value(), "--filter-gets", "must be true or false");
  settings.filter_gets = filter_gets.value_or(false);
  flags.ReadDuration("--start-timeout", settings.start_timeout);
  if (const std::string address = flags.Text("--http-address", "0"); address != "0") {
    settings.http_address = HostPort::Parse(address);
    flags.Require(settings.http_address && settings.http_address->port, "--http-address",
                  "must be [HOST]:PORT, such as :9781");
  }
  flags.Require(!settings.command.empty(), "COMMAND",
                absl::StrCat("is missing; usage: ", kRunUsage));
  if (!flags.status.ok()) return flags.status;

  absl::StatusOr<RestConfig> cluster = LoadCluster(host, flags.Text("--kubeconfig"));
  if (!cluster.ok()) return cluster.status();
  settings.cluster = *std::move(cluster);
  if (settings.shard.lease_namespace.empty()) {
    settings.shard.lease_namespace = settings.cluster.ns.empty() ? "default" : settings.cluster.ns;
  }
  return settings;
}

}  // namespace sharder
