#include "test/sim/discovery.h"

#include <map>
#include <set>

namespace sharder::sim {
namespace {

// The first version in byte order is the preferred one: v1 comes before v1alpha1.
Json GroupDocument(const std::string& group, const std::set<std::string>& versions) {
  std::vector<Json> entries;
  entries.reserve(versions.size());
  for (const std::string& version : versions) {
    entries.push_back(
        Json::Object({{"groupVersion", absl::StrCat(group, "/", version)}, {"version", version}}));
  }
  return Json::Object({{"kind", "APIGroup"},
                       {"apiVersion", "v1"},
                       {"name", group},
                       {"versions", Json::Array(entries)},
                       {"preferredVersion", entries.front()}});
}

std::optional<std::string> ResourceList(const Store& store, absl::string_view api_version) {
  static const Json all_verbs =
      Json::Array({"create", "delete", "get", "list", "patch", "update", "watch"});
  static const Json status_verbs = Json::Array({"get", "patch", "update"});
  std::vector<Json> entries;
  for (const ApiResource& resource : store.resources()) {
    if (resource.api_version() != api_version) continue;
    const auto add = [&](const std::string& name, const Json& verbs) {
      entries.push_back(Json::Object({{"name", name},
                                      {"namespaced", resource.namespaced},
                                      {"kind", resource.kind},
                                      {"verbs", verbs}}));
    };
    add(resource.resource, all_verbs);
    if (store.HasStatus(resource)) add(resource.resource + "/status", status_verbs);
  }
  if (entries.empty()) return std::nullopt;
  return Json::Object({{"kind", "APIResourceList"},
                       {"groupVersion", api_version},
                       {"resources", Json::Array(entries)}})
      .text();
}

}  // namespace

std::optional<std::string> DiscoveryDocument(const Store& store,
                                             const std::vector<absl::string_view>& path) {
  if (path.empty() || path.size() > 3) return std::nullopt;
  if (path[0] == "version") return R"({"major":"1","minor":"34","gitVersion":"v1.34.0"})";
  if (path[0] == "api" && path.size() == 1) return R"({"kind":"APIVersions","versions":["v1"]})";
  if (path[0] == "api" && path.size() == 2) return ResourceList(store, path[1]);
  if (path[0] != "apis") return std::nullopt;
  if (path.size() == 3) return ResourceList(store, absl::StrCat(path[1], "/", path[2]));

  std::map<std::string, std::set<std::string>> groups;
  for (const ApiResource& resource : store.resources()) {
    if (!resource.group.empty()) groups[resource.group].insert(resource.version);
  }
  std::vector<Json> entries;
  for (const auto& [group, versions] : groups) {
    if (path.size() == 1) entries.push_back(GroupDocument(group, versions));
    if (path.size() == 2 && path[1] == group) return GroupDocument(group, versions).text();
  }
  if (path.size() == 2) return std::nullopt;
  return Json::Object({{"kind", "APIGroupList"}, {"groups", Json::Array(entries)}}).text();
}

}  // namespace sharder::sim
