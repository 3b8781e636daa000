// With `partitionBy: Cluster`, labels each Secret or ClusterProfile with its cluster's shard.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sharder/assign/search.h"
#include "sharder/assign/site_runner.h"
#include "sharder/control/cluster_site.h"

namespace sharder {

// One for each of those two resources.
class SourceSite {
 public:
  // `ns` holds the objects. The first two arguments must outlive the site.
  SourceSite(SiteRunner::Shared& shared, Cluster& control, std::string ns)
      : shared_(shared), control_(control), ns_(std::move(ns)) {}

  // `sites` are those of the ring's clusters, and must live until the next call. `resource` may
  // differ from call to call in its version only.
  void Sync(std::shared_ptr<const RingView> view, const ApiResource& resource,
            const std::vector<const ClusterSite*>& sites);

  // These four only after the first Sync.
  void OnClusterSwept();
  SiteRunner& runner() const { return *runner_; }
  std::vector<Problem> Problems() const;
  SearchArea Area() const;

 private:
  struct Provided {
    std::string name;
    const SiteRunner* runner;

    friend bool operator==(const Provided& a, const Provided& b) { return a.name == b.name; }
  };

  Decision Decide(const RingView& ring, const ObjectMeta& source);

  SiteRunner::Shared& shared_;
  Cluster& control_;
  const std::string ns_;
  ApiResource resource_;
  std::shared_ptr<const RingView> view_;      // The ring's own, not the runner's.
  std::map<std::string, Provided> provided_;  // By the object's uid.
  // What the clusters' sweeps had found when the objects were last swept for that, by uid.
  std::map<std::string, std::optional<std::set<std::string>>> holders_;
  bool put_off_ = false;  // An object has since had to wait for its cluster's sweep.
  std::unique_ptr<SiteRunner> runner_;
};

}  // namespace sharder
