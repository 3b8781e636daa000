// A fleet whose Secrets and ClusterProfiles may name plugins.
#pragma once

#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "test/unit/fleet/fleet_rig.h"

namespace sharder {

// It runs "/bin/NAME --own" with OWN=provider. `more` are further fields.
inline std::string Provider(const std::string& name, const std::string& more = "") {
  return absl::StrCat("{name: ", name, ", execConfig: {command: /bin/", name,
                      ", apiVersion: client.authentication.k8s.io/v1, args: [--own], ",
                      "env: [{name: OWN, value: provider}], provideClusterInfo: true}, ", more,
                      "}");
}

inline constexpr const char* kHeedAll =
    "profileSourcedCLIArgsPolicy: Append, profileSourcedEnvVarsPolicy: Replace";

struct PluginRig : FleetRig {
  void Provide(const std::string& providers) {
    env.files()["/providers"] = absl::StrCat("providers: [", providers, "]");
    Settle();
  }

  // As the plugin of a cluster would be run, or "none".
  std::string CommandLine(const std::string& cluster) const {
    const auto found = clusters.find(cluster);
    if (found == clusters.end() || !found->second.config.exec) return "none";
    const ExecPlugin& plugin = *found->second.config.exec;
    std::map<std::string, std::string> variables;
    for (const auto& [name, value] : plugin.env) variables[name] = value;
    return absl::StrCat(absl::StrJoin(variables, " ", absl::PairFormatter("=")), " ",
                        plugin.command, " ", absl::StrJoin(plugin.args, " "));
  }
  std::string Notes(const std::string& cluster) const {
    return absl::StrJoin(clusters.at(cluster).notes, "\n");
  }

  FleetConfig config{
      .secrets_namespace = "fleet",
      .provider_file = "/providers",
      .allowed_servers = AllowedServers::Parse("*.test:443,proxy.test:3128").value()};
};

}  // namespace sharder
