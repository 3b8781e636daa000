// A testbed drawn at random, and the things that can happen to it.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "test/sim/model/testbed.h"
#include "test/sim/seeded/outages.h"

namespace sharder::sim {

// All of it stays within the assumptions of docs/safety.md.
class Chaos {
 public:
  // Sets up clusters, objects, a ring, shards and two sharders.
  Chaos(Testbed& bed, const Hindrances& hindrances);

  // One change of membership or placement.
  void ChangePlacement();
  // One fault of a sharder or its connections, or one write by a user. Nothing has to move for it.
  void Disturb();
  // One fault that costs shards their Leases.
  void Strike();
  // An outage of one kind of request.
  void BeginOutage(absl::Duration duration);
  // A running shard, if there is one, stops or crashes, and starts again after `duration`.
  void LoseShard(absl::Duration duration);
  // A shard stops while all clusters suffer one outage for `duration`, or it loses its Lease beside
  // an old one.
  void HinderFailover(absl::Duration duration);
  void StartAllShards();
  // More objects than a queue holds appear on a shard that does not run, as from a backup. The
  // sharders may be unable to fence it for `duration`.
  void RestoreBackup(ApiServer& cluster, absl::Duration duration);
  void CreateObject(ApiServer& cluster);
  // While the Handle lives, faults are also aimed at the moments in which a sharder writes.
  [[nodiscard]] Handle Ambush();

  // Ends all faults but those that the sharder must work through, and
  // leaves at least one sharder and one shard running.
  void Heal();

  // Null if none runs.
  ModelShard* AnyRunningShard();
  const std::vector<Replica*>& replicas() const { return replicas_; }

 private:
  void Populate(ApiServer& cluster);
  void StartShard(ModelShard& shard);
  void StartReplica(Replica& replica);
  // Runs `recovery` after `duration`, or in Heal if that comes first.
  void RecoverAfter(absl::Duration duration, std::function<void()> recovery);
  void EndAfter(absl::Duration duration, Handle fault);

  void ToggleShard();
  void RestartShard(ModelShard& shard);
  void CreateReleasedLease(absl::string_view ns, const std::string& name);
  void RestoreOldLease();
  void DeleteLease(const ModelShard& shard);
  void AnnotateLease();
  void EditRing();
  const char* AnySpecEdit();
  void EditSelection();
  void Pin();
  void ChangeOwner();

  void RestartReplica(Replica& replica);
  void PauseReplica(Replica& replica);
  void Partition();
  void UpsetWatches();
  void StopServer(ApiServer& cluster);
  void DeleteObject();
  void WriteOften();

  ApiServer& AnyCluster() { return *world_.Pick(bed_.clusters()); }
  ModelShard& AnyShard() { return *world_.Pick(shards_); }
  // Null if the cluster has none.
  ObjectPtr AnyWidget(ApiServer& cluster);

  Testbed& bed_;
  World& world_;
  Outages outages_;
  LeaseTiming timing_;
  bool two_namespaces_ = false;  // Each shard starts out with a Lease in both.
  bool with_chains_ = false;     // Widgets control widgets, and the ring tends to move them as one.
  bool with_roles_ = false;      // The sharder has a Role in each of the ring's namespaces.
  bool with_children_ = true;
  std::vector<ModelShard*> shards_;
  std::vector<Replica*> replicas_;
  std::vector<std::function<void()>> recoveries_;
  std::vector<Handle> endless_;
  std::set<std::string> lost_their_lease_;
  int created_ = 0;
  int ambushes_left_ = 0;
};

}  // namespace sharder::sim
