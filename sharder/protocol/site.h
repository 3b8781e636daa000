// One ring in one cluster, and the decision for an object there. The daemon acts on that decision,
// and the admin API reports it.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "sharder/api/object.h"
#include "sharder/base/json.h"
#include "sharder/protocol/decision.h"
#include "sharder/protocol/ring_view.h"

namespace sharder {

struct ObjectId {
  static ObjectId Of(size_t resource, const ObjectMeta& object) {
    return {resource, object.ns, object.name};
  }

  size_t resource = 0;  // An index into Site::resources.
  std::string ns;
  std::string name;

  friend bool operator==(const ObjectId&, const ObjectId&) = default;
  friend bool operator<(const ObjectId& a, const ObjectId& b) {
    return std::tie(a.resource, a.name, a.ns) < std::tie(b.resource, b.name, b.ns);
  }
};

struct SiteResource {
  bool Reaches(const std::string& other) const { return ns.empty() || ns == other; }
  // `secrets`, or `secrets in namespace "shop"`.
  std::string Describe() const;

  RingResourceSpec spec;
  std::string ns;  // The only namespace to look at; empty for all.
  bool served = false;
  ApiResource api;            // How it was last served.
  bool undiscovered = false;  // Discovery keeps failing, so it may be served or not.
};

// Shared only as const: a change of the ring or of discovery makes a new Site.
struct Site {
  // With no resource served yet.
  static Site Of(std::shared_ptr<const RingView> view, std::string cluster);
  // The same cluster with other shards or another placement, real or imagined.
  Site WithRing(std::shared_ptr<const RingView> other) const;
  // With one entry for each of NamespacesWithRoles in place of the resource's one for all. To the
  // parts that work there each is a resource of its own, so one that is forbidden stops no other.
  Site SplitByNamespace(const GroupResource& name) const;
  // The reverse, for all resources.
  Site Unsplit() const;

  const RingView& ring() const { return *view; }
  const ApiResource& api(size_t resource) const { return resources[resource].api; }
  bool IsMain(size_t resource) const { return resources[resource].spec.role == Role::kMain; }
  std::vector<size_t> Served() const;
  // Whether SplitByNamespace would make a Role in each namespace enough.
  bool CanSplit(size_t resource) const;

  // Whether the ring's namespaceSelector covers the object. As for a webhook, a Namespace is
  // matched by its own labels, and any other cluster-scoped object is covered.
  bool Covers(size_t resource, const ObjectMeta& object) const;
  // Whether the object is one that the ring labels, as far as can be told without its owner. A
  // child is not while its owner may be of a resource that is undiscovered.
  bool Concerns(size_t resource, const ObjectMeta& object) const;
  // Empty unless the controller is of a main resource that is served.
  std::optional<ObjectId> OwnerOf(const ObjectMeta& child) const;
  // Whether a reference to an owner of this resource tells all that decides where its key falls.
  bool IsPlacedByReference(size_t resource) const;

  // These four are for a ring that moves whole families.
  // Whether the resource's objects can be below the root of a family, or have others below them.
  bool MayBeMember(size_t resource) const;
  bool MayHaveMembers(size_t resource) const;
  // Whether a member goes where its controller goes. Any other only keeps the order of moves.
  bool FollowsOwner(size_t resource) const;
  // The object above this one in its family, unless that turns out to be gone.
  std::optional<ObjectId> ControllerOf(size_t resource, const ObjectMeta& object) const;

  // What placement hashes. Empty for a controlled object with no controller.
  std::string KeyOf(size_t resource, const ObjectMeta& object) const;

  // For a child, `owner` is a fresh read of what OwnerOf names, or null if there is no such object.
  Decision Decide(size_t resource, const ObjectMeta& object,
                  const ObjectMeta* owner = nullptr) const;
  // Settles a decision whose review is pending. See Handover::Review.
  Decision Review(Decision decision, JsonView whole_object, bool holder_running) const;

  std::string PathOf(const ObjectId& id) const { return api(id.resource).Path(id.ns, id.name); }
  // For the end of a clause: ` in cluster "eu-1"`, or nothing for the control cluster.
  std::string Where() const;
  // `deployments.apps "shop/cart" in cluster "eu-1"`
  std::string Describe(const ObjectId& id) const;

  std::shared_ptr<const RingView> view;
  std::string cluster;                  // "" is the control cluster.
  std::vector<SiteResource> resources;  // In the ring's order, so the main ones first.
  // The namespaces that the ring selects; null if their names alone decide. A running site keeps
  // this set current in place, as a copy for each new namespace would cost the size of the cluster.
  std::shared_ptr<const std::set<std::string>> namespaces;
};

// Empty if it has no controller.
inline const std::string& OwnerUidOf(const ObjectMeta& child) {
  static const std::string kNone;
  return child.controller ? child.controller->uid : kNone;
}

// Whether `candidate` is the very object that controls `child`, and not a later one of its name.
bool Controls(const ObjectMeta& candidate, const ObjectMeta& child);

}  // namespace sharder
