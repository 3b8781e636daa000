#include "sharder/fleet/cluster_profile.h"

#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"
#include "sharder/kube/config/connection.h"
#include "sharder/kube/config/kubeconfig_entry.h"
#include "sharder/yaml/field.h"

namespace sharder {
namespace {

constexpr absl::string_view kArgsExtension =
    "clusterprofiles.multicluster.x-k8s.io/exec/additional-args";
constexpr absl::string_view kEnvExtension =
    "clusterprofiles.multicluster.x-k8s.io/exec/additional-envs";

// What `read` makes of `value`, which is called `where` in errors.
template <typename T>
absl::StatusOr<T> ReadPart(absl::string_view where, JsonView value, T (*read)(const Field&)) {
  const absl::StatusOr<Document> document = DocumentOf(value);
  if (!document.ok()) return Within(where, document.status());
  absl::Status error;
  T result = read(Field(*document, error));
  if (!error.ok()) return Within(where, error);
  return result;
}

template <typename List>
void Extend(absl::StatusOr<List>& list, const absl::StatusOr<List>& more) {
  if (!more.ok()) list = more.status();
  if (list.ok()) list->insert(list->end(), more->begin(), more->end());
}

AccessRequest ReadCluster(const Field& cluster) {
  AccessRequest request{.config_json = ReadExecExtension(cluster)};
  ReadClusterEntry(cluster, {}, request.config);
  cluster.Check(CheckUsesTls(request.config));
  return request;
}

AccessRequest ReadAccessProvider(const std::string& where, JsonView entry) {
  const auto cluster = ReadPart(where + ".cluster", entry["cluster"], ReadCluster);
  AccessRequest request = cluster.value_or(AccessRequest{.fault = cluster.status()});
  request.provider = entry["name"].string();
  for (const JsonView extension : entry["cluster"]["extensions"].elements()) {
    const absl::string_view name = extension["name"].view();
    const auto read = [&](auto reader) {
      return ReadPart(absl::StrCat(where, ": extension ", name), extension["extension"], reader);
    };
    if (name == kArgsExtension) Extend(request.args, read(ReadPluginArguments));
    if (name == kEnvExtension) Extend(request.env, read(ReadPluginVariables));
  }
  return request;
}

}  // namespace

absl::StatusOr<DescribedCluster> ParseClusterProfile(JsonView profile) {
  // Of two with one name, the later counts.
  std::map<std::string, AccessRequest> by_name;
  for (const char* list : {"credentialProviders", "accessProviders"}) {
    int index = 0;
    for (const JsonView entry : profile["status"][list].elements()) {
      const std::string where = absl::StrCat("status.", list, "[", index++, "]");
      if (entry["name"].view().empty()) continue;
      by_name[entry["name"].string()] = ReadAccessProvider(where, entry);
    }
  }
  if (by_name.empty()) {
    return absl::InvalidArgumentError(
        "status.accessProviders: there is none; its cluster manager has to add one");
  }
  DescribedCluster cluster{.name = profile["metadata"]["name"].string()};
  for (auto& [name, request] : by_name) cluster.ways.push_back(std::move(request));
  return cluster;
}

}  // namespace sharder
