#include "sharder/protocol/shard_scope.h"

namespace sharder {

const RingResourceSpec* ShardScope::Find(const GroupResource& name) const {
  for (const RingResourceSpec& resource : ring.resources) {
    if (resource.name == name) return &resource;
  }
  return nullptr;
}

bool ShardScope::FollowsItsOwner(const RingResourceSpec& resource, const ObjectMeta& object) const {
  const bool any_depth = ring.partition_by == PartitionBy::kRootOwner;
  if (!object.controller) return false;
  if (resource.role == Role::kMain && !(any_depth && ring.object_selector.Matches(object.labels))) {
    return false;
  }
  for (const RingResourceSpec& owner : ring.resources) {
    const auto api = served.find(owner.name);
    if (api != served.end() && api->second.group == object.controller->group &&
        api->second.kind == object.controller->kind) {
      return any_depth || owner.role == Role::kMain;
    }
  }
  return false;
}

}  // namespace sharder
