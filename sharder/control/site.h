// One ring in one cluster: what the parts that work there all need to know.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sharder/control/cluster.h"
#include "sharder/control/scope.h"
#include "sharder/kube/query.h"
#include "sharder/protocol/decision.h"
#include "sharder/protocol/ring_view.h"
#include "sharder/status/report.h"

namespace sharder {

struct ObjectId {
  static ObjectId Of(size_t resource, const ObjectMeta& object) {
    return {resource, object.ns, object.name};
  }

  size_t resource = 0;  // An index into the ring's resources.
  std::string ns;
  std::string name;

  friend bool operator==(const ObjectId&, const ObjectId&) = default;
  friend bool operator<(const ObjectId& a, const ObjectId& b) {
    return std::tie(a.resource, a.name, a.ns) < std::tie(b.resource, b.name, b.ns);
  }
};

// Decides in the ring's place, for a site whose objects stand for others. Such a site has no pins
// and no admission policy.
struct SiteDelegate {
  std::string ns;  // The only one that the site looks at.
  std::function<Decision(const ObjectMeta&)> decide;
};

struct Site {
  const RingView& ring() const { return *view; }
  const RingResourceSpec& resource(size_t index) const { return view->spec().resources[index]; }
  bool IsMain(size_t index) const { return resource(index).role == Role::kMain; }
  // Empty for all.
  std::string only_namespace() const { return delegate ? delegate->ns : ""; }
  std::string PathOf(const ObjectId& id) const { return apis[id.resource].Path(id.ns, id.name); }
  // `deployments.apps "shop/cart" in cluster "eu-1"`
  std::string Describe(const ObjectId& id) const;
  Problem ProblemWith(const ObjectId& id, ProblemKind kind, std::string message) const;

  // Objects of a resource that match `selector`, and the ring's objectSelector where that applies.
  Query MakeQuery(size_t resource, Selector selector) const;
  Requirement OnShards(Requirement::Operator op, std::vector<std::string> shards = {}) const {
    return {ring().keys().shard, op, std::move(shards)};
  }

  // Whether the object is one that the ring labels, as far as can be told without its owner.
  bool Concerns(size_t resource, const ObjectMeta& object) const;
  // Empty unless the controller is of a main resource.
  std::optional<ObjectId> OwnerOf(const ObjectMeta& child) const;
  // Where a child will be once its owner is in place.
  std::string HomeOfChild(const ObjectMeta& child) const;

  Decision DecideMain(size_t resource, const ObjectMeta& object) const;
  Decision DecideChild(const ObjectMeta& child, const ObjectMeta* owner) const;

  Env& env;
  Cluster& cluster;
  // Clusters often fail together, so their reconnects are spread over this time.
  const absl::Duration& stagger;
  std::shared_ptr<const RingView> view;
  Scope scope;
  // By resource: how it was last served, and whether it is ready to be worked on.
  std::vector<ApiResource> apis;
  std::vector<bool> active;
  std::map<ObjectId, std::string> pins;
  std::optional<SiteDelegate> delegate;
};

}  // namespace sharder
