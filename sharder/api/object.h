// The little that the sharder knows about a Kubernetes object and its type.
#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sharder/base/json.h"

namespace sharder {

// The name under which the API server records our writes.
inline constexpr absl::string_view kFieldManager = "sharder";

// Enough for admission webhooks that take their full 30 s, as the API server ends any write
// after 34.
inline constexpr absl::Duration kSlowWriteTimeout = absl::Seconds(35);

// A handful of pairs with distinct keys, in no order.
using Labels = std::vector<std::pair<std::string, std::string>>;

// Null if there is no such label.
const std::string* FindLabel(const Labels& labels, absl::string_view key);

// The apiVersion up to its slash; empty for the core group.
std::string GroupOf(absl::string_view api_version);

struct OwnerRef {
  std::string group;
  std::string kind;
  std::string name;
  std::string uid;

  friend bool operator==(const OwnerRef&, const OwnerRef&) = default;
};

// Annotations are left out on purpose: they can hold secrets.
struct ObjectMeta {
  std::string ns;
  std::string name;
  std::string uid;
  std::string resource_version;
  Labels labels;
  std::optional<OwnerRef> controller;  // The first owner reference with `controller: true`.
  std::vector<OwnerRef> other_owners;  // Only if it has no controller, and at most kMaxOtherOwners.
  bool terminating = false;
  // The field manager with the latest entry, other than ourselves and writers of subresources.
  std::string last_manager;
};

inline constexpr size_t kMaxOtherOwners = 8;

// Takes in one of an object's owner references, in their order.
void AddOwner(OwnerRef owner, bool controller, ObjectMeta& object);

// Reads the `metadata` of a whole or metadata-only object.
ObjectMeta ParseObjectMeta(JsonView object);

struct Object {
  ObjectMeta meta;
  JsonView whole;  // Only where whole objects were asked for, and valid only during the callback.
  bool added = false;  // From a watch only: it is new, or has only now come to match the selector.
};

std::optional<absl::Time> CreationTime(JsonView object);

// "namespace/name", or "name" for a cluster-scoped object.
std::string QualifiedName(absl::string_view ns, absl::string_view name);

// A resource as a ring names it.
struct GroupResource {
  std::string group;
  std::string resource;

  // As kubectl spells it: "configmaps", "deployments.apps".
  std::string ToString() const { return group.empty() ? resource : resource + "." + group; }

  friend bool operator==(const GroupResource&, const GroupResource&) = default;
  friend bool operator<(const GroupResource& a, const GroupResource& b) {
    return std::tie(a.group, a.resource) < std::tie(b.group, b.resource);
  }
};

// A resource as one cluster serves it.
struct ApiResource {
  std::string group;
  std::string version;
  std::string resource;
  std::string kind;
  bool namespaced = true;

  GroupResource name() const { return {group, resource}; }
  std::string api_version() const { return group.empty() ? version : group + "/" + version; }
  // The escaped URL path of all objects, of those in `ns`, or of one.
  std::string Path(absl::string_view ns = "", absl::string_view name = "") const;

  friend bool operator==(const ApiResource&, const ApiResource&) = default;
};

// The resources whose version we know without discovery.
const ApiResource& LeaseResource();
const ApiResource& NamespaceResource();
const ApiResource& SecretResource();

}  // namespace sharder
