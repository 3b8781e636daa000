// Keeps a sweep's list of children current while its rebalance goes on.
#pragma once

#include <cstddef>
#include <string>

#include "sharder/assign/find/drain_backlog.h"
#include "sharder/assign/write/assigner.h"
#include "sharder/kube/watch.h"

namespace sharder {

// A child that is labelled as it is created, by its shard or by the admission policy, is on no
// other watch. Without this one, it would stay behind its owner until the whole rebalance is over.
// If the watch cannot go on, that is what happens.
class ChildWatch {
 public:
  ChildWatch(const SiteContext& context, Assigner& assigner, const DrainBacklog& backlog,
             size_t resource, std::string list_version, absl::Duration stagger);

 private:
  void OnChild(ObjectMeta child);

  const SiteContext& context_;
  Assigner& assigner_;
  const DrainBacklog& backlog_;
  const size_t resource_;
  Watch watch_;
};

}  // namespace sharder
