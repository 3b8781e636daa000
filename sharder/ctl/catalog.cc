#include "sharder/ctl/catalog.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/kube/discovery.h"
#include "sharder/kube/wire/codec.h"

namespace sharder {

bool IsSpelling(absl::string_view text, const ApiResource& resource,
                std::vector<std::string> aliases) {
  const size_t dot = text.find('.');
  const absl::string_view rest = dot == absl::string_view::npos ? "" : text.substr(dot + 1);
  if (!rest.empty() && rest != resource.group &&
      rest != absl::StrCat(resource.version, ".", resource.group)) {
    return false;
  }
  aliases.insert(aliases.end(), {resource.resource, resource.kind});
  return std::any_of(aliases.begin(), aliases.end(), [&](const std::string& alias) {
    return !alias.empty() && absl::EqualsIgnoreCase(text.substr(0, dot), alias);
  });
}

std::vector<ApiResource> Catalog::Spelt(absl::string_view text) const {
  std::vector<ApiResource> found;
  for (const ApiResource& resource : resources) {
    if (IsSpelling(text, resource, aliases.at(resource.name()))) found.push_back(resource);
  }
  return found;
}

absl::StatusOr<Catalog> ReadCatalog(KubeClient& kube, const std::vector<std::string>& groups) {
  const absl::StatusOr<JsonDocument> index = kube.Get("/apis");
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
      if (!verbs.contains("list") || !verbs.contains("patch")) continue;
      by_name.try_emplace(api.name(), api);
      std::vector<std::string>& aliases = catalog.aliases[api.name()];
      aliases.push_back(entry["singularName"].string());
      for (const JsonView name : entry["shortNames"].elements()) aliases.push_back(name.string());
    }
  }
  for (auto& [name, resource] : by_name) catalog.resources.push_back(std::move(resource));
  return catalog;
}

}  // namespace sharder
