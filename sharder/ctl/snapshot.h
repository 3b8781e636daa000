// One reading of the control cluster, in the form in which a leader reports what it knows. The
// admin API's answers run on it unchanged.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "sharder/control/sharder.h"
#include "sharder/ctl/installation.h"
#include "sharder/membership/roster.h"

namespace sharder {

class Snapshot final : public SharderView {
 public:
  // Only gets and lists. Of the rings other than `ring`, unless that is empty, it reads the names.
  static absl::StatusOr<Snapshot> Take(KubeClient& kube, const Installation& installation,
                                       const Leadership& leadership, const std::string& ring);

  // Whether a ring has objects in workload clusters, for which only the leader has credentials.
  bool has_fleet() const { return !in_fleet_.empty(); }
  bool has_control_cluster() const { return !sites_.empty(); }
  // Makes those objects a gap in each count.
  void LeaveOutFleet(const std::string& why);

  Report MakeReport() const override { return report_; }
  std::vector<ConnectedSite> Sites(absl::string_view ring) const override;
  bool MayBeRunning(absl::string_view ring, absl::string_view shard) const override;

 private:
  struct StoredRing;
  class RingReader;

  Report report_;
  std::map<std::string, ConnectedSite> sites_;  // These three are by the ring's name.
  std::map<std::string, FluxInstances> flux_;
  std::set<std::string> in_fleet_;
};

}  // namespace sharder
