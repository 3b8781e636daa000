#include "sharder/fleet/access/provider_file.h"

#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/host.h"
#include "sharder/base/text.h"
#include "sharder/kube/config/kubeconfig_entry.h"
#include "sharder/yaml/field.h"
#include "sharder/yaml/suggest.h"

namespace sharder {
namespace {

// `names` are in the order of the enum, whose first value is the default.
template <typename Policy>
Policy ReadPolicy(const Field& field, const std::vector<std::string>& names) {
  const std::string given = field.String();
  for (size_t index = 0; index < names.size(); ++index) {
    if (names[index] == given) return static_cast<Policy>(index);
  }
  if (field.given()) field.Fail(absl::StrCat("unknown policy; ", Suggestion(given, names)));
  return {};
}

PluginProvider ReadProvider(const Field& entry) {
  entry.Known({"name", "execConfig", "profileSourcedCLIArgsPolicy", "profileSourcedEnvVarsPolicy"});
  if (!entry["name"].given()) entry["name"].Fail("is missing; add the name that clusters ask for");
  // The last five have no effect. They are there if a Go program has written the file.
  const Field exec = entry["execConfig"].Known(
      {"apiVersion", "command", "args", "env", "provideClusterInfo", "installHint",
       "interactiveMode", "config", "stdinUnavailable", "stdinUnavailableMessage", "pluginPolicy"});
  const Host trusted;
  return {.name = entry["name"].String(),
          .plugin = ReadExecPlugin(exec, {.host = &trusted}),
          .args_policy = ReadPolicy<PluginProvider::ArgsPolicy>(
              entry["profileSourcedCLIArgsPolicy"], {"Ignore", "Append"}),
          .env_policy = ReadPolicy<PluginProvider::EnvPolicy>(
              entry["profileSourcedEnvVarsPolicy"], {"Ignore", "AppendIfNotExists", "Replace"})};
}

}  // namespace

absl::StatusOr<std::vector<PluginProvider>> ParseProviderFile(absl::string_view bytes) {
  const auto document = ParseDocument(bytes);
  if (!document.ok()) return document.status();
  absl::Status error;
  const Field root = Field(*document, error).InAnyCase().Known({"providers"});
  // An empty or cut-off file must not take every plugin away.
  if (root.Keys().empty()) root["providers"].Fail("is missing; list the plugins, or write []");

  std::vector<PluginProvider> providers;
  std::set<std::string> names;
  for (const Field& entry : root["providers"].Elements()) {
    const std::string& name = providers.emplace_back(ReadProvider(entry)).name;
    if (!names.insert(name).second) {
      entry["name"].Fail(absl::StrCat(Quoted(name), " is there twice; rename or remove one"));
    }
  }
  if (!error.ok()) return error;
  return providers;
}

}  // namespace sharder
