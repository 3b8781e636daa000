// A testbed drawn at random, and the things that can happen to it.
#pragma once

#include <string>
#include <vector>

#include "test/sim/model/testbed.h"

namespace sharder::sim {

// All of it stays within the assumptions of docs/safety.md.
class Chaos {
 public:
  // Sets up clusters, objects, a ring, shards and two sharders.
  explicit Chaos(Testbed& bed);

  // One change of membership or placement.
  void ChangePlacement();
  // One fault of a sharder or its connections, or one write by a user. Nothing has to move for it.
  void Disturb();
  // One fault that costs shards their Leases.
  void Strike();
  // While the Handle lives, faults are also aimed at the moments in which a sharder writes.
  [[nodiscard]] Handle Ambush();

  // Ends all faults, and leaves at least one sharder and one shard running.
  void Heal();

  const std::vector<Replica*>& replicas() const { return replicas_; }

 private:
  void Populate(ApiServer& cluster);
  void StartShard(ModelShard& shard);
  void StartReplica(Replica& replica);
  // Runs `recovery` after `duration`, or in Heal if that comes first.
  void RecoverAfter(absl::Duration duration, std::function<void()> recovery);

  void ToggleShard();
  void RestartShard(ModelShard& shard);
  void DeleteLease();
  void AnnotateLease();
  void EditRing();
  void EditSelection();
  void Pin();

  void RestartReplica(Replica& replica);
  void PauseReplica(Replica& replica);
  void Partition();
  void UpsetWatches();
  void StopServer(ApiServer& cluster);
  void CreateObject(ApiServer& cluster);
  void DeleteObject();
  void WriteOften();

  ApiServer& AnyCluster() { return *world_.Pick(bed_.clusters()); }
  ModelShard& AnyShard() { return *world_.Pick(shards_); }
  // Null if the cluster has none.
  ObjectPtr AnyWidget(ApiServer& cluster);

  Testbed& bed_;
  World& world_;
  LeaseTiming timing_;
  std::vector<ModelShard*> shards_;
  std::vector<Replica*> replicas_;
  std::vector<std::function<void()>> recoveries_;
  int created_ = 0;
  int ambushes_left_ = 0;
};

}  // namespace sharder::sim
