#include "sharder/ctl/catalog.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/kube/discovery.h"
#include "sharder/kube/wire/codec.h"

namespace sharder {

absl::StatusOr<Catalog> ReadCatalog(KubeClient& kube, const std::vector<std::string>& groups) {
  const absl::StatusOr<JsonDocument> index = DecodeJson(kube.Call({.target = "/apis"}));
  if (!index.ok()) return kube.Failure("discover resources", index.status());
  // The API server lists each group's versions in order of preference.
  std::vector<ApiResource> versions = {{.version = "v1"}};
  for (const JsonView group : index->root()["groups"].elements()) {
    for (const JsonView version : group["versions"].elements()) {
      versions.push_back({.group = group["name"].string(), .version = version["version"].string()});
    }
  }
  std::erase_if(versions, [&](const ApiResource& version) {
    return !groups.empty() && std::count(groups.begin(), groups.end(), version.group) == 0;
  });

  std::vector<absl::StatusOr<JsonDocument>> lists(versions.size());
  kube.CallMany(
      versions.size(),
      [&](size_t i) -> ApiRequest {
        return {.target = DiscoveryPath(versions[i].group, versions[i].version)};
      },
      [&](size_t i, absl::StatusOr<HttpResponse> reply) {
        lists[i] = DecodeJson(std::move(reply));
        return true;
      });

  Catalog catalog;
  std::map<GroupResource, ApiResource> by_name;
  for (size_t i = 0; i < versions.size(); ++i) {
    if (!lists[i].ok()) {
      catalog.failures.push_back(
          kube.Failure(absl::StrCat("discover ", versions[i].api_version()), lists[i].status()));
      continue;
    }
    for (const JsonView entry : lists[i]->root()["resources"].elements()) {
      const auto [api, verbs] = DiscoveredResource(versions[i].group, versions[i].version, entry);
      if (absl::StrContains(api.resource, '/')) continue;  // A subresource.
      if (verbs.contains("list") && verbs.contains("patch")) by_name.try_emplace(api.name(), api);
    }
  }
  for (auto& [name, resource] : by_name) catalog.resources.push_back(std::move(resource));
  return catalog;
}

}  // namespace sharder
