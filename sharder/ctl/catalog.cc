#include "sharder/ctl/catalog.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

absl::StatusOr<JsonDocument> DocumentOf(absl::StatusOr<HttpResponse> reply) {
  if (!reply.ok()) return reply.status();
  return JsonDocument::Parse(std::move(reply->body));
}

bool CanCarryLabels(JsonView resource) {
  const std::vector<JsonView> verbs = resource["verbs"].elements();
  const auto has = [&verbs](absl::string_view verb) {
    return std::any_of(verbs.begin(), verbs.end(), [&](JsonView v) { return v.view() == verb; });
  };
  return has("list") && has("patch") && !absl::StrContains(resource["name"].view(), '/');
}

}  // namespace

absl::StatusOr<Catalog> ReadCatalog(KubeClient& kube, const std::vector<std::string>& groups) {
  const absl::StatusOr<JsonDocument> index = DocumentOf(kube.Call({.target = "/apis"}));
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
        if (versions[i].group.empty()) return {.target = "/api/v1"};
        return {.target = absl::StrCat("/apis/", UrlEscape(versions[i].group), "/",
                                       UrlEscape(versions[i].version))};
      },
      [&](size_t i, absl::StatusOr<HttpResponse> reply) {
        lists[i] = DocumentOf(std::move(reply));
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
    for (const JsonView resource : lists[i]->root()["resources"].elements()) {
      if (!CanCarryLabels(resource)) continue;
      const ApiResource served{versions[i].group, versions[i].version, resource["name"].string(),
                               resource["kind"].string(),
                               resource["namespaced"].boolean().value_or(true)};
      by_name.try_emplace(served.name(), served);
    }
  }
  for (auto& [name, resource] : by_name) catalog.resources.push_back(std::move(resource));
  return catalog;
}

}  // namespace sharder
