// With `partitionBy: Cluster`, labels each Secret that provides a cluster with that cluster's
// shard.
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

class SecretSite {
 public:
  // `ns` holds the Secrets. The first two arguments must outlive the site.
  SecretSite(SiteRunner::Shared& shared, Cluster& control, std::string ns)
      : shared_(shared), control_(control), ns_(std::move(ns)) {}

  // `sites` are those of the ring's clusters, and must live until the next call.
  void Sync(std::shared_ptr<const RingView> view, const std::vector<const ClusterSite*>& sites);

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

  Decision Decide(const RingView& ring, const ObjectMeta& secret);

  SiteRunner::Shared& shared_;
  Cluster& control_;
  const std::string ns_;
  std::shared_ptr<const RingView> view_;      // The ring's own, not the runner's.
  std::map<std::string, Provided> provided_;  // By the Secret's uid.
  // What the clusters' sweeps had found when the Secrets were last swept for that, by uid.
  std::map<std::string, std::optional<std::set<std::string>>> holders_;
  bool put_off_ = false;  // A Secret has since had to wait for its cluster's sweep.
  std::unique_ptr<SiteRunner> runner_;
};

}  // namespace sharder
