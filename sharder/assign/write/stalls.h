// Reports the objects that have waited long for a live shard, with what they wait for.
#pragma once

#include <string>
#include <vector>

#include "sharder/assign/family/families.h"
#include "sharder/assign/queue/site_context.h"
#include "sharder/assign/queue/work_queue.h"
#include "sharder/base/alarm.h"
#include "sharder/membership/membership.h"
#include "sharder/status/report.h"

namespace sharder {

// Every object with no live shard that we know of is in the queue, or behind others that are. So
// this looks at nothing else, and a new ItemState does not compile until it has a cause here.
class Stalls {
 public:
  Stalls(const SiteContext& context, WorkQueue& queue, const Membership& membership,
         const Families& families);

  // Checks every few seconds from now on, until the queue is empty.
  void KeepChecking();
  void OnQueueEmpty() { Check(); }

  // One for each resource and cause, and for each of the first few shards that cannot be fenced.
  const std::vector<Problem>& Problems() const { return problems_; }

 private:
  void Check();
  ProblemKind CauseOf(const Item& item) const;
  std::string Explain(ProblemKind cause, const Item& item) const;
  Problem Describe(ProblemKind cause, const Item& oldest) const;

  const SiteContext& context_;
  WorkQueue& queue_;
  const Membership& membership_;
  const Families& families_;
  std::vector<Problem> problems_;
  Alarm check_;
};

}  // namespace sharder
