// A model of a sharded controller: an election, a cache that lags, and acknowledgements of drains.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sharder/protocol/labels.h"
#include "test/sim/model/elector.h"
#include "test/sim/model/journal.h"
#include "test/sim/model/referee.h"
#include "test/sim/model/resources.h"

namespace sharder::sim {

// All of these may be changed while the shard runs.
struct ShardBehaviour {
  LeaseTiming lease;
  // It prefers a Lease that exists. Assumed: a shard makes no new one while its objects may move.
  std::vector<std::string> lease_namespaces = {std::string(kShardNamespace)};
  ClockSkew clock;
  // The next three are upper bounds; each use draws its own value.
  absl::Duration cache_lag = absl::Milliseconds(5);
  absl::Duration cache_lag_at_start;  // The safety rules assume less than 5 s.
  // From seeing that an object is drained or gone until its last reconciliation has ended.
  absl::Duration work = absl::Milliseconds(20);
  bool acknowledges = true;
  bool creates_children = true;
  bool labels_children = false;
};

// It counts as reconciling an object for as long as its cache says that it may, which finds every
// overlap that a real controller could have. It keeps to the assumptions of docs/safety.md.
class ModelShard {
 public:
  ModelShard(World& world, Store& control, Journal& journal, Referee& referee, std::string ring,
             std::string name);
  ~ModelShard();

  // These three do nothing if the process is in that state already. A process that cannot renew
  // its Lease exits by itself.
  void Start();
  void Stop();
  void Crash();
  // For this long it reaches no server, and its cache stands still.
  void CutOff(absl::Duration duration);

  const std::string& ring() const { return ring_; }
  const std::string& name() const { return name_; }
  ShardBehaviour& behaviour() { return behaviour_; }
  bool running() const { return run_ != nullptr; }
  bool leading() const;
  // While it runs.
  const std::string& lease_namespace() const;
  bool Reconciles(const StoredObject& object) const;

 private:
  struct Run;
  struct Item;

  bool connected() const { return world_.now() >= cut_off_until_; }
  void Later(absl::Duration delay, std::function<void()> step);
  void StartCache();
  void Feed(const Journal::Entry& entry);
  void Apply(const Journal::Entry& entry);
  bool MayReconcile(const Item& item) const;
  void Finish(const std::string& uid);
  void CreateChild(const std::string& uid);

  World& world_;
  Store& control_;
  Journal& journal_;
  Referee& referee_;
  std::string ring_;
  std::string name_;
  LabelKeys keys_;
  ShardBehaviour behaviour_;
  absl::Duration cut_off_until_;
  absl::Duration acknowledged_at_ = -absl::InfiniteDuration();
  absl::Duration no_cache_until_;
  bool has_led_ = false;
  std::shared_ptr<Run> run_;  // All that dies with the process.
};

}  // namespace sharder::sim
