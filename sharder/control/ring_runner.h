// Runs one ControllerRing: its membership, its sites, its status and its Events.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sharder/assign/connected_site.h"
#include "sharder/control/leader_context.h"
#include "sharder/control/ring_sites.h"
#include "sharder/membership/membership.h"
#include "sharder/status/ring_status.h"

namespace sharder {

class RingRunner {
 public:
  // `relist` asks for another Update. No watch shows what a change of the CRD does to a ring.
  RingRunner(LeaderContext& context, std::string name, std::string uid,
             std::function<void()> relist);

  // With each version of the ControllerRing.
  void Update(JsonView ring);
  // The fleet or the webhook configurations have changed.
  void Refresh() { refresh_.RingSoon(); }
  // The ring is gone. Only destruction may follow.
  void Retire();

  const std::string& uid() const { return uid_; }
  RingReport MakeReport() const;
  std::vector<ConnectedSite> Sites() const;
  bool MayBeRunning(const std::string& shard) const;

 private:
  void NotePruning(JsonView ring);
  void StartMembership();
  // See SearchShard.
  Handle Search(const std::string& shard, std::function<void(ShardObjects)> done) const;
  void Stop();
  void RefreshView();
  void LogShardChanges(const RingView& next) const;
  RingFacts GatherFacts() const;
  std::vector<Problem> GatherHints() const;
  bool IsComplete(const RingFacts& facts) const;
  bool SeesAllResources() const;
  void AssessSoon();
  void Assess();
  void RecordEvents(const std::vector<Problem>& problems, const std::vector<Problem>& hints);
  void SetAges(std::vector<Problem>& problems) const;

  LeaderContext& context_;
  const std::string name_;
  const std::string uid_;
  int64_t generation_ = -1;
  absl::StatusOr<RingSpec> spec_;
  std::vector<std::string> prunable_fields_;  // Those that this generation was seen to have.
  absl::Status pruning_;
  Instant patience_ends_;  // Until then, the status waits for every cluster's first answer.

  // The sites set these as they go away, so they come first.
  Alarm refresh_;
  Alarm assess_;
  Alarm relist_;
  StatusWriter status_;
  std::map<std::string, Instant> known_problems_;  // By identity: since when.

  std::unique_ptr<Membership> membership_;
  std::shared_ptr<const RingView> view_;
  std::unique_ptr<RingSites> sites_;
};

}  // namespace sharder
