#include "sharder/fleet/access/access_policy.h"

#include <fnmatch.h>

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sharder/base/assert.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

constexpr absl::string_view kServersFlag = "--workload-allowed-servers";
constexpr absl::string_view kProvidersFlag = "--clusterprofile-provider-file";
constexpr size_t kMaxAddedBytes = size_t{64} << 10;

// With these, a loader, a shell or an interpreter runs code of the caller's choice before the
// plugin's own. What a plugin makes of its own variables is for the administrator to judge.
constexpr const char* kCodeVariables[] = {"LD_*",      "GCONV_PATH", "GLIBC_TUNABLES",
                                          "PATH",      "ENV",        "BASH*",
                                          "SHELLOPTS", "PS4",        "IFS",
                                          "ZDOTDIR",   "BROWSER",    "*PAGER",
                                          "PYTHON*",   "*_PYTHON*",  "NODE_*",
                                          "PERL*",     "RUBY*",      "*JAVA_*OPT*",
                                          "OPENSSL_*", "DOTNET_*",   "ARGOCD_BINARY_NAME"};

absl::Status CheckAllowed(const AllowedServers& servers, absl::string_view what,
                          const std::string& url) {
  const auto server = ServerUrl::Parse(url, "");
  if (!server.ok()) return server.status();
  if (servers.Allows(*server)) return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat(what, " ", server->HostAndPort(), " is not allowed; add it to ", kServersFlag));
}

absl::Status NoSuchProvider(const std::vector<AccessRequest>& ways, const AllowedServers& servers) {
  std::vector<std::string> names;
  names.reserve(ways.size());
  for (const AccessRequest& way : ways) names.push_back(Quoted(way.provider));
  return absl::PermissionDeniedError(absl::StrCat(
      "there is no provider named ", Truncated(absl::StrJoin(names, " or "), 600), "; add one to ",
      kProvidersFlag, servers.empty() ? absl::StrCat(", and the server to ", kServersFlag) : ""));
}

std::string Unheeded(absl::string_view what, const PluginProvider& provider,
                     absl::string_view reason) {
  return absl::StrCat(what, " not heeded: provider ", Quoted(provider.name), " has ", reason);
}

absl::Status AddArguments(const PluginProvider& provider, const AccessRequest& request,
                          ExecPlugin& plugin, std::vector<std::string>& notes) {
  if (request.args.ok() && request.args->empty()) return absl::OkStatus();
  if (provider.args_policy == PluginProvider::ArgsPolicy::kIgnore) {
    if (request.args.ok() && *request.args == plugin.args) return absl::OkStatus();
    notes.push_back(
        Unheeded("the plugin's arguments are", provider, "profileSourcedCLIArgsPolicy: Ignore"));
    return absl::OkStatus();
  }
  if (!request.args.ok()) return request.args.status();
  plugin.args.insert(plugin.args.end(), request.args->begin(), request.args->end());
  return absl::OkStatus();
}

absl::Status AddVariables(const PluginProvider& provider, const AccessRequest& request,
                          ExecPlugin& plugin, std::vector<std::string>& notes) {
  if (request.env.ok() && request.env->empty()) return absl::OkStatus();
  if (provider.env_policy == PluginProvider::EnvPolicy::kIgnore) {
    notes.push_back(
        Unheeded("the plugin's variables are", provider, "profileSourcedEnvVarsPolicy: Ignore"));
    return absl::OkStatus();
  }
  if (!request.env.ok()) return request.env.status();
  for (const auto& variable : *request.env) {
    const auto is_it = [&](const char* pattern) {
      return fnmatch(pattern, variable.first.c_str(), 0) == 0;
    };
    if (absl::c_any_of(kCodeVariables, is_it)) {
      return absl::PermissionDeniedError(
          absl::StrCat("the variable ", Quoted(variable.first),
                       " could make the plugin run other code; set it in ", kProvidersFlag));
    }
  }
  // Of two with one name, the later counts.
  const bool replace = provider.env_policy == PluginProvider::EnvPolicy::kReplace;
  plugin.env.insert(replace ? plugin.env.end() : plugin.env.begin(), request.env->begin(),
                    request.env->end());
  return absl::OkStatus();
}

size_t SizeOf(const ExecPlugin& plugin) {
  size_t size = plugin.config_json.size();
  for (const std::string& arg : plugin.args) size += arg.size() + 1;
  for (const auto& [name, value] : plugin.env) size += name.size() + value.size() + 1;
  return size;
}

absl::StatusOr<Access> WithPlugin(const PluginProvider& provider, const AccessRequest& request) {
  const auto impersonates = [](const auto& header) {
    return absl::StartsWith(header.first, "Impersonate-");
  };
  if (absl::c_any_of(request.config.headers, impersonates)) {
    return absl::PermissionDeniedError(
        "a plugin's credential may not be used to act as another user; remove `as`");
  }
  Access access{request.config};
  ExecPlugin& plugin = access.config.exec.emplace(provider.plugin);
  absl::Status status = AddArguments(provider, request, plugin, access.notes);
  status.Update(AddVariables(provider, request, plugin, access.notes));
  if (!status.ok()) return status;

  if (plugin.provide_cluster_info) {
    plugin.config_json = request.config_json;
  } else if (request.provide_cluster_info || !request.config_json.empty()) {
    access.notes.push_back(Unheeded("the cluster's information for the plugin is", provider,
                                    "provideClusterInfo: false"));
  }
  if (!request.api_version.empty() && request.api_version != plugin.api_version) {
    access.notes.push_back(Unheeded("the plugin's apiVersion is", provider, plugin.api_version));
  }
  if (SizeOf(plugin) > SizeOf(provider.plugin) + kMaxAddedBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the plugin's arguments, variables and config add up to more than ",
                     kMaxAddedBytes >> 10, " KiB; shorten them"));
  }
  return access;
}

// `provider` is null for a request that has its own credentials.
absl::StatusOr<Access> GrantOne(const AllowedServers& servers, const PluginProvider* provider,
                                const AccessRequest& request) {
  const Endpoint& endpoint = request.config.endpoint;
  absl::Status status = request.fault;
  if (provider != nullptr) {
    status.Update(CheckAllowed(servers, "no plugin runs for it: the server", endpoint.url));
  }
  if (!endpoint.proxy_url.empty()) {
    status.Update(CheckAllowed(servers, "the proxy", endpoint.proxy_url));
  }
  if (!status.ok()) return status;
  if (provider == nullptr) return Access{request.config};
  return WithPlugin(*provider, request);
}

}  // namespace

absl::StatusOr<Access> AccessPolicy::Grant(const std::vector<AccessRequest>& ways) const {
  SHARDER_ASSERT(!ways.empty());
  if (ways.front().provider.empty()) return GrantOne(servers, nullptr, ways.front());
  for (const PluginProvider& provider : providers) {
    for (const AccessRequest& way : ways) {
      if (way.provider == provider.name) return GrantOne(servers, &provider, way);
    }
  }
  return NoSuchProvider(ways, servers);
}

}  // namespace sharder
