// Lets one ring work in each cluster once, however many of the names that it selects lead there.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "sharder/control/leader_context.h"

namespace sharder {

// Of twins, the one with the oldest source is served. Nothing else counts, so that every replica
// chooses the same, and the keys of the cluster's objects stay what they were.
class TwinFilter {
 public:
  using Clusters = std::map<std::string, std::shared_ptr<Cluster>>;

  explicit TwinFilter(LeaderContext& context) : context_(context) {}

  // Those of `selected` that the ring is to serve now.
  Clusters Apply(const std::string& ring, Clusters selected);

  // Whether a cluster was held back until it is known whether it is a twin.
  bool waiting() const { return waiting_; }
  std::vector<Problem> Problems() const;

 private:
  void NoteTwin(const std::string& ring, const Cluster& twin, const Cluster& served,
                std::map<std::string, std::string>& twins) const;

  LeaderContext& context_;
  std::set<std::string> served_;
  std::map<std::string, std::string> twins_;  // What is said of each name that is left out.
  bool waiting_ = false;
};

}  // namespace sharder
