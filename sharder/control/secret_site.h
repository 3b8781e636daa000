// With `partitionBy: Cluster`, labels each Secret that provides a cluster with that cluster's
// shard.
#pragma once

#include <map>
#include <memory>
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

  // These three only after the first Sync.
  SiteRunner& runner() const { return *runner_; }
  std::vector<Problem> Problems() const;
  SearchArea Area() const;

 private:
  struct Provided {
    std::string name;
    const SiteRunner* runner;

    friend bool operator==(const Provided& a, const Provided& b) { return a.name == b.name; }
  };

  Decision Decide(const RingView& ring, const ObjectMeta& secret) const;

  SiteRunner::Shared& shared_;
  Cluster& control_;
  const std::string ns_;
  std::shared_ptr<const RingView> view_;      // The ring's own, not the runner's.
  std::map<std::string, Provided> provided_;  // By the Secret's uid.
  std::unique_ptr<SiteRunner> runner_;
};

}  // namespace sharder
