// The objects that cannot leave their shard yet: it is not fenced, or its move budget is used up.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>

#include "sharder/assign/queue/drains.h"
#include "sharder/assign/queue/site_context.h"
#include "sharder/assign/queue/work_queue.h"
#include "sharder/base/alarm.h"
#include "sharder/membership/membership.h"

namespace sharder {

class ShardWaits {
 public:
  ShardWaits(const SiteContext& context, WorkQueue& queue, Membership& membership, Drains& drains);

  // Both are false if too many wait already, and the item then still has its turn. One that could
  // not wait for a fence is listed again once its shard is fenced or back.
  bool AwaitFence(Item& item, const std::string& shard);
  bool AwaitBudget(Item& item, const std::string& shard);
  // Requeues those that can go on. Also runs by itself for as long as any wait.
  void Reconsider();
  // The resource's objects have left the queue, and must not keep a fence up.
  void Forget(size_t resource);

 private:
  struct ForFence {
    WaitList items;
    std::set<size_t> turned_away;  // The resources of those that did not fit.
  };

  const SiteContext& context_;
  WorkQueue& queue_;
  Membership& membership_;
  Drains& drains_;
  std::map<std::string, ForFence> for_fence_;   // By shard.
  std::map<std::string, WaitList> for_budget_;  // By shard.
  Alarm reconsider_;
};

}  // namespace sharder
