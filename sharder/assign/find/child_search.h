// Finds, in one controlled resource, the children of the few owners that move without a sweep.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sharder/assign/find/paced_list.h"
#include "sharder/assign/write/assigner.h"
#include "sharder/base/alarm.h"

namespace sharder {

// No selector names an owner. So this lists the owners' namespaces and old shards, once for all
// the owners that have come together, and hands what belongs to them to Families.
class ChildSearch {
 public:
  ChildSearch(const SiteContext& context, Assigner& assigner, size_t resource);

  // The children are on `shard`, or anywhere if that is empty.
  void Find(const ObjectId& owner, const std::string& shard);
  // The Assigner may have room again.
  void Resume();
  bool idle() const { return next_.empty() && current_.empty(); }

 private:
  using Owners = std::map<ObjectId, std::string>;

  void Begin();
  void ListNext();
  void End();

  const SiteContext& context_;
  Assigner& assigner_;
  const size_t resource_;

  Owners current_;
  Owners next_;
  std::vector<Query> queries_;  // Those that are left for `current_`.
  std::unique_ptr<PacedList> list_;
  Instant began_ = Instant::Past();
  Alarm begin_;
};

}  // namespace sharder
