// The objects that cannot leave their shard yet: it is not fenced, or its move budget is used up.
#pragma once

#include <map>
#include <string>

#include "sharder/assign/queue/work_queue.h"
#include "sharder/assign/write/drains.h"
#include "sharder/assign/write/site_context.h"
#include "sharder/base/alarm.h"
#include "sharder/membership/membership.h"

namespace sharder {

class ShardWaits {
 public:
  ShardWaits(const SiteContext& context, WorkQueue& queue, Membership& membership, Drains& drains);

  void AwaitFence(Item& item, const std::string& shard);
  // False if too many wait already. The item then still has its turn.
  bool AwaitBudget(Item& item, const std::string& shard);
  // Requeues those that can go on. Also runs by itself for as long as any wait.
  void Reconsider();

 private:
  const SiteContext& context_;
  WorkQueue& queue_;
  Membership& membership_;
  Drains& drains_;
  std::map<std::string, WaitList> for_fence_;   // By shard.
  std::map<std::string, WaitList> for_budget_;  // By shard.
  Alarm reconsider_;
};

}  // namespace sharder
