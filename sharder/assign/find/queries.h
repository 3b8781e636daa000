// The selectors with which a site's objects are listed and watched.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "sharder/assign/queue/site_context.h"
#include "sharder/kube/query.h"

namespace sharder {

// Objects that meet `requirements`, and the ring's objectSelector where that applies.
inline Query MakeQuery(const SiteContext& context, size_t resource,
                       std::vector<Requirement> requirements) {
  if (context.site().IsMain(resource)) {
    const std::vector<Requirement>& more = context.ring().spec().object_selector.requirements;
    requirements.insert(requirements.end(), more.begin(), more.end());
  }
  Query query{.resource = context.site().api(resource),
              .ns = context.site().resources[resource].ns};
  query.Select({std::move(requirements)});
  return query;
}

inline Requirement HasLabel(std::string key) {
  return {std::move(key), Requirement::Operator::kExists};
}
inline Requirement Unlabelled(const RingView& ring) {
  return {ring.keys().shard, Requirement::Operator::kDoesNotExist};
}
// Needs a shard to be available. It also matches objects with no label.
inline Requirement OnNoLiveShard(const RingView& ring) {
  return {ring.keys().shard, Requirement::Operator::kNotIn, ring.available()};
}

}  // namespace sharder
