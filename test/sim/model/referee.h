// Sees every commit and every reconciliation, and records each promise that is broken.
#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "test/sim/api_server.h"
#include "test/sim/model/census.h"
#include "test/sim/model/family_order.h"
#include "test/sim/model/lease_rules.h"
#include "test/sim/model/violation.h"

namespace sharder::sim {

class Referee : private Network::Observer {
 public:
  Referee(Network& network, Store& control);

  // Judges the writes of processes whose name starts with "sharder".
  void Watch(ApiServer& cluster);
  void Ignore(Check check) { ignored_.insert(check); }

  void BeginReconciling(const std::string& ring, const std::string& shard,
                        const StoredObject& object);
  void EndReconciling(const std::string& ring, const std::string& shard, const std::string& uid);
  void NoteAcknowledgement(const std::string& shard, const std::string& uid);
  // The previous change of membership or placement has been worked off, and the next begins.
  void NoteChange() { changed_at_ = world_.now(); }

  void Report(Check check, const std::string& message);
  const std::vector<Violation>& violations() const { return violations_; }

  const Census& census() const { return census_; }
  const LeaseRules& leases() const { return leases_; }
  FamilyOrder& family_order() { return family_order_; }
  // The shard that an object would leave if `call` were served now; empty if there is none.
  std::string ShardLeftBy(const Call& call) const;

  // By the sharder.
  int object_writes() const { return object_writes_; }
  int fences() const { return leases_.fences(); }
  // Children that were sent to join their owner, and arrived after it had moved on.
  int late_children() const { return late_children_; }

 private:
  void OnSent(const Call& call) override;
  void OnServed(const Call& call) override;

  void NoteRing(const StoredObject& ring);
  void JudgeObjectWrite(const Store& store, const Commit& commit);
  void JudgeChildDeparture(const Store& store, const Commit& commit, const std::string& key);

  World& world_;
  std::map<std::string, const ApiServer*> clusters_;  // By URL.
  std::set<Check> ignored_;
  std::vector<Violation> violations_;
  Census census_;
  LeaseRules leases_;
  FamilyOrder family_order_;
  std::map<std::pair<std::string, std::string>, std::string> reconcilers_;  // By ring and uid.
  // By shard and uid: when the shard last acknowledged the object.
  std::map<std::pair<std::string, std::string>, absl::Duration> acknowledged_;
  // By sharder, owner's uid and shard: when a reply last showed the owner on that shard.
  std::map<std::tuple<std::string, std::string, std::string>, absl::Duration> shown_;
  // Shard label keys, each with a kind that its ring has not always listed. The children of such an
  // owner are placed by their key.
  std::set<std::pair<std::string, std::string>> unlisted_;
  absl::Duration changed_at_;
  int object_writes_ = 0;
  int late_children_ = 0;
  std::vector<Handle> subscriptions_;
};

}  // namespace sharder::sim
