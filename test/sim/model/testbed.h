// Clusters, sharder replicas and model shards in one simulated world, under the referee's eyes.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sharder/control/sharder.h"
#include "test/sim/api_server.h"
#include "test/sim/model/journal.h"
#include "test/sim/model/referee.h"
#include "test/sim/model/resources.h"
#include "test/sim/model/shard.h"
#include "test/sim/process.h"

namespace sharder::sim {

// One sharder's place, where processes come and go.
class Replica {
 public:
  Replica(Network& network, std::string name) : network_(network), name_(std::move(name)) {}

  // Start and Stop do nothing if the process is in that state already.
  void Start(SharderOptions options, ClockSkew skew = {});
  void Stop();
  void Crash();

  const std::string& name() const { return name_; }
  bool running() const { return daemon_ != nullptr; }
  // Since when it has run with no pause; infinite if it does not run now, or is about to stop.
  absl::Duration active_since() const;
  Process& process() { return *process_; }
  Sharder& daemon() { return *daemon_; }

 private:
  Network& network_;
  std::string name_;
  int starts_ = 0;
  bool stopping_ = false;
  std::unique_ptr<Process> process_;
  std::unique_ptr<Sharder> daemon_;
  Handle exit_;
};

// Each cluster serves widgets and zones, and has the namespaces shop, blog and kube-system.
class Testbed {
 public:
  static constexpr const char* kRing = "web";

  explicit Testbed(uint64_t seed = 1);

  // A workload cluster and the Secret that describes it. Sharders that start later look for these.
  ApiServer& AddCluster(const std::string& name, Json::Members labels = {});
  // The control cluster comes first.
  const std::vector<ApiServer*>& clusters() const { return clusters_; }

  // These two create what they are first asked for, and do not start it.
  Replica& replica(const std::string& name = "sharder-1");
  ModelShard& shard(const std::string& name, const std::string& ring = kRing);

  // `spec` is a merge patch; a new ring starts with widgets that control ConfigMaps.
  void CreateRing(absl::string_view spec = "{}", const std::string& ring = kRing);
  void EditRing(absl::string_view spec, const std::string& ring = kRing);
  void Annotate(const std::string& shard, absl::string_view key, const Json& value);

  static ObjectPtr CreateObject(ApiServer& cluster, const ApiResource& resource,
                                absl::string_view ns, absl::string_view name,
                                const Json::Members& labels = {});

  // The first object that is not with its owner, or else "".
  std::string Misplaced();
  // The same, or else a Lease or a ring's status that has yet to be brought up to date.
  std::string Unsettled();
  // Runs until `check` returns "", looking at intervals that grow. Returns its last word.
  std::string Await(const std::function<std::string()>& check, absl::Duration limit);

  World world;
  Network network{world};
  ApiServer control{network, "control"};
  std::vector<std::unique_ptr<ApiServer>> workload_clusters;
  Referee referee{network, control.store()};
  SharderOptions options;       // With no election.
  bool policy_in_force = true;  // Whether a ring that asks for an admission policy has one.
  const LabelKeys keys = LabelKeys::ForRing(kRing);

 private:
  void Prepare(ApiServer& cluster);
  std::string Inspect(bool leases_too);

  std::vector<ApiServer*> clusters_;
  Journal journal_{world};
  std::map<std::string, ModelShard> shards_;
  std::map<std::string, Replica> replicas_;
};

}  // namespace sharder::sim
