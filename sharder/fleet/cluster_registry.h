// Decides which source has each cluster name, and tells the listener what changed.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sharder/fleet/provider.h"

namespace sharder {

// The first source to claim a name keeps it. When that withdraws, the oldest of the others gets it.
class ClusterRegistry {
 public:
  using Claim = std::shared_ptr<const ClusterSpec>;
  struct Duplicate {
    std::shared_ptr<const ClusterSpec> ignored;
    std::string message;
  };

  // `on_duplicate` is called after a change to a name that has more than one source.
  ClusterRegistry(ClusterListener listener, std::function<void()> on_duplicate)
      : listener_(std::move(listener)), on_duplicate_(std::move(on_duplicate)) {}

  // A source has one claim at a time.
  void Offer(const std::string& source, Claim claim);
  void Withdraw(const std::string& source);

  std::vector<Duplicate> Duplicates() const;

 private:
  struct Cluster {
    std::map<std::string, Claim> claims;  // By source.
    std::string holder;
    std::shared_ptr<const ClusterSpec> published;

    const std::string& Oldest() const;
  };

  std::optional<std::string> Release(const std::string& source);
  void Publish(const std::string& name);

  ClusterListener listener_;
  std::function<void()> on_duplicate_;
  std::map<std::string, std::string> claimed_names_;  // By source.
  std::map<std::string, Cluster> clusters_;           // By cluster name.
};

}  // namespace sharder
