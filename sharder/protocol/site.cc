#include "sharder/protocol/site.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "sharder/api/names.h"
#include "sharder/base/assert.h"
#include "sharder/base/text.h"
#include "sharder/protocol/decide.h"
#include "sharder/protocol/permissions.h"

namespace sharder {
namespace {

bool ByRootOwner(const Site& site) {
  return site.ring().spec().partition_by == PartitionBy::kRootOwner;
}

// Among all of the ring's resources that are served.
std::optional<ObjectId> FindController(const Site& site, const ObjectMeta& child) {
  // The API server accepts references that no object can match, and that would be no URL either.
  if (!child.controller || !IsPathSegment(child.controller->name)) return std::nullopt;
  const OwnerRef& owner = *child.controller;
  for (size_t resource = 0; resource < site.resources.size(); ++resource) {
    const ApiResource& type = site.api(resource);
    if (!site.resources[resource].served) continue;
    if (type.group != owner.group || type.kind != owner.kind) continue;
    if (type.namespaced && child.ns.empty()) return std::nullopt;
    if (!site.resources[resource].Reaches(child.ns)) continue;
    return ObjectId{resource, type.namespaced ? child.ns : "", owner.name};
  }
  return std::nullopt;
}

}  // namespace

std::string SiteResource::Describe() const {
  return absl::StrCat(spec.name.ToString(), ns.empty() ? "" : " in namespace " + Quoted(ns));
}

Site Site::Of(std::shared_ptr<const RingView> view, std::string cluster) {
  Site site{.view = std::move(view), .cluster = std::move(cluster)};
  for (const RingResourceSpec& spec : site.ring().spec().resources) {
    site.resources.push_back({.spec = spec});
  }
  return site;
}

Site Site::WithRing(std::shared_ptr<const RingView> other) const {
  Site site = *this;
  site.view = std::move(other);
  return site;
}

Site Site::SplitByNamespace(const GroupResource& name) const {
  Site site = *this;
  site.resources.clear();
  for (const SiteResource& resource : resources) {
    if (resource.spec.name != name) {
      site.resources.push_back(resource);
      continue;
    }
    SHARDER_ASSERT(resource.ns.empty());
    for (const std::string& ns : NamespacesWithRoles(ring().spec().namespace_selector)) {
      site.resources.emplace_back(resource).ns = ns;
    }
  }
  return site;
}

Site Site::Unsplit() const {
  Site site = *this;
  site.resources.clear();
  for (const SiteResource& resource : resources) {
    if (site.resources.empty() || site.resources.back().spec != resource.spec) {
      site.resources.push_back(resource);
    } else if (resource.served) {
      site.resources.back() = resource;
    }
    site.resources.back().ns.clear();
  }
  return site;
}

bool Site::CanSplit(size_t resource) const {
  return resources[resource].served && api(resource).namespaced && resources[resource].ns.empty() &&
         !NamespacesWithRoles(ring().spec().namespace_selector).empty();
}

std::vector<size_t> Site::Served() const {
  std::vector<size_t> served;
  for (size_t resource = 0; resource < resources.size(); ++resource) {
    if (resources[resource].served) served.push_back(resource);
  }
  return served;
}

bool Site::Covers(size_t resource, const ObjectMeta& object) const {
  const Selector& selector = ring().spec().namespace_selector;
  if (resources[resource].spec.name == NamespaceResource().name()) {
    return selector.Matches(object.labels);
  }
  if (!api(resource).namespaced) return true;
  if (namespaces != nullptr) return namespaces->contains(object.ns);
  return selector.Matches({{std::string(kNamespaceNameLabel), object.ns}});
}

bool Site::Concerns(size_t resource, const ObjectMeta& object) const {
  if (!Covers(resource, object)) return false;
  if (!object.controller) return IsMain(resource);
  if (!FollowsOwner(resource) || ControllerOf(resource, object)) return true;
  return absl::c_none_of(resources, [&](const SiteResource& other) {
    return other.undiscovered && other.spec.name.group == object.controller->group &&
           (other.spec.role == Role::kMain || ByRootOwner(*this));
  });
}

std::optional<ObjectId> Site::OwnerOf(const ObjectMeta& child) const {
  const std::optional<ObjectId> owner = FindController(*this, child);
  return owner && IsMain(owner->resource) ? owner : std::nullopt;
}

// It does not say who controls the owner, nor whether a Namespace has the labels to be selected.
bool Site::IsPlacedByReference(size_t resource) const {
  const RingResourceSpec& spec = resources[resource].spec;
  return IsMain(resource) && !(spec.listed_both_ways && ByRootOwner(*this)) &&
         spec.name != NamespaceResource().name();
}

bool Site::MayBeMember(size_t resource) const {
  return FollowsOwner(resource) ||
         (ring().spec().children_lead_time && resources[resource].spec.listed_both_ways);
}

bool Site::MayHaveMembers(size_t resource) const {
  if (!IsMain(resource)) return ByRootOwner(*this);
  for (size_t other = 0; other < resources.size(); ++other) {
    if (MayBeMember(other)) return true;
  }
  return false;
}

bool Site::FollowsOwner(size_t resource) const { return !IsMain(resource) || ByRootOwner(*this); }

std::optional<ObjectId> Site::ControllerOf(size_t resource, const ObjectMeta& object) const {
  if (!MayBeMember(resource)) return std::nullopt;
  return ByRootOwner(*this) ? FindController(*this, object) : OwnerOf(object);
}

std::string Site::KeyOf(size_t resource, const ObjectMeta& object) const {
  if (IsMain(resource)) return MainKey(ring(), cluster, api(resource), object.ns, object.name);
  if (!object.controller) return "";
  const std::optional<ObjectId> owner = OwnerOf(object);
  return ChildKey(ring(), cluster, object, owner ? &api(owner->resource) : nullptr);
}

Decision Site::Decide(size_t resource, const ObjectMeta& object, const ObjectMeta* owner) const {
  const std::optional<ObjectId> owner_id = owner != nullptr ? OwnerOf(object) : std::nullopt;
  if (!Covers(resource, object) || (owner_id && !Covers(owner_id->resource, *owner))) {
    return {.reason = Reason::kNotSelected, .from = std::string(ShardOf(ring(), object))};
  }
  if (owner != nullptr && !Controls(*owner, object)) owner = nullptr;
  const std::string key = KeyOf(resource, object);
  Decision decision =
      IsMain(resource) ? DecideMain(ring(), object, key) : DecideChild(ring(), object, key, owner);
  if (decision.writes() && ring().handover().reviews_writes()) {
    decision.review = ReviewState::kPending;
  }
  return decision;
}

Decision Site::Review(Decision decision, JsonView whole_object, bool holder_running) const {
  SHARDER_ASSERT(decision.review != ReviewState::kDone);
  decision = ring().handover().Review(std::move(decision), whole_object, holder_running);
  decision.review = ReviewState::kDone;
  decision.holder_running = holder_running;
  return decision;
}

std::string Site::Where() const {
  return cluster.empty() ? "" : absl::StrCat(" in cluster ", Quoted(cluster));
}

std::string Site::Describe(const ObjectId& id) const {
  return absl::StrCat(resources[id.resource].spec.name.ToString(), " ",
                      Quoted(QualifiedName(id.ns, id.name)), Where());
}

bool Controls(const ObjectMeta& candidate, const ObjectMeta& child) {
  return child.controller && child.controller->uid == candidate.uid;
}

}  // namespace sharder
