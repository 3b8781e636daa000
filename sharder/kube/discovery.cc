#include "sharder/kube/discovery.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sharder/base/text.h"
#include "sharder/kube/wire/codec.h"

namespace sharder {
namespace {

bool HasString(JsonView array, absl::string_view wanted) {
  const std::vector<JsonView> elements = array.elements();
  return std::any_of(elements.begin(), elements.end(),
                     [wanted](JsonView element) { return element.view() == wanted; });
}

// Asks for the group's versions, and then for the resources of each until one has ours.
class ResourceSearch final : public Operation {
 public:
  ResourceSearch(ApiClient& client, GroupResource name,
                 std::function<void(absl::StatusOr<ApiResource>)> done)
      : client_(client), name_(std::move(name)), done_(std::move(done)) {
    if (name_.group.empty()) {
      versions_ = {"v1"};
      TryNextVersion();
    } else {
      Get(DiscoveryPath(name_.group), &ResourceSearch::OnGroup);
    }
  }

 private:
  // What is not found reads as an empty document.
  void Get(std::string path, void (ResourceSearch::*next)(JsonView),
           Accept accept = Accept::kJson) {
    request_ = client_.Call({.target = std::move(path), .accept = accept},
                            [this, next](absl::StatusOr<HttpResponse> reply) {
                              const absl::StatusOr<JsonDocument> document =
                                  DecodeJson(std::move(reply));
                              if (document.ok()) return (this->*next)(document->root());
                              if (absl::IsNotFound(document.status()))
                                return (this->*next)(JsonView());
                              Finish(document.status());
                            });
  }

  void OnGroup(JsonView group) {
    const absl::string_view preferred = group["preferredVersion"]["version"].view();
    for (const JsonView entry : group["versions"].elements()) {
      const absl::string_view version = entry["version"].view();
      versions_.emplace(version == preferred ? versions_.begin() : versions_.end(), version);
    }
    TryNextVersion();
  }

  void TryNextVersion() {
    if (versions_.empty()) return OnNotServed();
    Get(DiscoveryPath(name_.group, versions_.front()), &ResourceSearch::OnVersion);
  }

  void OnNotServed() {
    if (!plural_.empty()) return NotServed("name it by its plural, " + Quoted(plural_));
    // The group of a custom resource has a dot.
    if (absl::StrContains(name_.group, '.')) {
      return NotServed("install its CustomResourceDefinition, or correct the name");
    }
    Get("/apis", &ResourceSearch::OnOtherGroups, Accept::kAllResources);
  }

  void OnOtherGroups(JsonView groups) {
    if (SuggestGroup(groups)) return;
    Get("/api", &ResourceSearch::OnCoreGroup, Accept::kAllResources);
  }

  void OnCoreGroup(JsonView groups) {
    if (SuggestGroup(groups)) return;
    NotServed("correct its group and name, which `kubectl api-resources` lists");
  }

  bool SuggestGroup(JsonView groups) {
    for (const JsonView group : groups["items"].elements()) {
      for (const JsonView version : group["versions"].elements()) {
        for (const JsonView entry : version["resources"].elements()) {
          if (entry["resource"].view() != name_.resource) continue;
          NotServed("it is in the group " + Quoted(group["metadata"]["name"].view()));
          return true;
        }
      }
    }
    return false;
  }

  void NotServed(absl::string_view advice) {
    Finish(absl::NotFoundError(absl::StrCat(name_.ToString(), " is not served; ", advice)));
  }

  void OnVersion(JsonView list) {
    for (const JsonView entry : list["resources"].elements()) {
      const absl::string_view resource = entry["name"].view();
      if (resource == name_.resource) return Finish(Examine(entry));
      if (!absl::StrContains(resource, '/') &&
          (absl::EqualsIgnoreCase(entry["kind"].view(), name_.resource) ||
           HasString(entry["shortNames"], name_.resource))) {
        plural_ = std::string(resource);
      }
    }
    versions_.pop_front();
    TryNextVersion();
  }

  absl::StatusOr<ApiResource> Examine(JsonView entry) const {
    const DiscoveredResource served(name_.group, versions_.front(), entry);
    std::vector<std::string> missing = {"get", "list", "watch", "patch"};
    std::erase_if(missing, [&](const std::string& verb) { return served.verbs.contains(verb); });
    if (missing.empty()) return served.api;
    return absl::FailedPreconditionError(absl::StrCat(name_.ToString(),
                                                      " cannot be sharded: it is served without ",
                                                      absl::StrJoin(missing, ", ")));
  }

  void Finish(absl::StatusOr<ApiResource> outcome) { std::exchange(done_, {})(std::move(outcome)); }

  ApiClient& client_;
  const GroupResource name_;
  std::function<void(absl::StatusOr<ApiResource>)> done_;
  std::deque<std::string> versions_;  // Still to be tried, the best first.
  std::string plural_;                // What was probably meant.
  Handle request_;
};

}  // namespace

DiscoveredResource::DiscoveredResource(const std::string& group, const std::string& version,
                                       JsonView entry)
    : api{group, version, entry["name"].string(), entry["kind"].string(),
          entry["namespaced"].boolean().value_or(false)} {
  for (const JsonView verb : entry["verbs"].elements()) verbs.insert(verb.string());
}

std::string DiscoveryPath(const std::string& group, const std::string& version) {
  return absl::StrCat(group.empty() ? "/api" : "/apis/", UrlEscape(group),
                      version.empty() ? "" : "/", UrlEscape(version));
}

Handle Discover(ApiClient& client, GroupResource name,
                std::function<void(absl::StatusOr<ApiResource>)> done) {
  return std::make_unique<ResourceSearch>(client, std::move(name), std::move(done));
}

}  // namespace sharder
