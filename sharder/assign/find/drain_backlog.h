// The owners that a sweep has found to drain, and for which the move budget has no room yet.
#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "sharder/assign/queue/listed_object.h"
#include "sharder/assign/write/assigner.h"

namespace sharder {

// With it, a sweep need neither wait for a slow rebalance nor be repeated for it. Each shard has a
// backlog of its own, so one that does not acknowledge holds up no other.
class DrainBacklog {
 public:
  DrainBacklog(const SiteContext& context, Assigner& assigner)
      : context_(context), assigner_(assigner) {}

  // Offers the owner, now or later. False if there is no room, and a later sweep must find it.
  bool Add(size_t resource, ObjectMeta owner);
  // Offers as many as the budget has room for.
  void Resume();
  void Forget(size_t resource);
  void Clear();

  bool Has(const ObjectId& owner, const std::string& shard) const;
  bool empty() const { return size_ == 0; }
  using Owners = std::map<ObjectId, ListedObject>;
  const std::map<std::string, Owners>& by_shard() const { return by_shard_; }

 private:
  const SiteContext& context_;
  Assigner& assigner_;
  std::map<std::string, Owners> by_shard_;  // None is empty.
  size_t size_ = 0;
};

}  // namespace sharder
