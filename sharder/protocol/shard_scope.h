// What one shard's controller may see, and which of the objects that it creates are its own.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "sharder/api/object.h"
#include "sharder/protocol/labels.h"
#include "sharder/protocol/ring.h"

namespace sharder {

struct ShardScope {
  // Null unless the ring has that resource.
  const RingResourceSpec* Find(const GroupResource& name) const;
  // Whether `object` goes where its controller is, which is here if this shard creates it.
  bool FollowsItsOwner(const RingResourceSpec& resource, const ObjectMeta& object) const;

  std::string shard;
  RingSpec ring;
  LabelKeys keys;
  // Those of the ring's resources that the cluster serves.
  std::map<GroupResource, ApiResource> served;
  // For main resources: an older resourceVersion may show objects that the shard has let go of.
  std::map<GroupResource, uint64_t> oldest_versions;
};

}  // namespace sharder
