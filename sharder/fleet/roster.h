// Decides which source has each cluster name, and tells the listener what changed.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sharder/fleet/provider.h"

namespace sharder {

absl::Status CheckClusterName(absl::string_view name);

// The labels of a cluster whose source has `source_labels`.
Labels ClusterLabels(const std::string& name, Labels source_labels);

// The first source to claim a name keeps it. When that withdraws, the oldest of the others gets it.
class Roster {
 public:
  struct Claim {
    absl::Time since;
    std::shared_ptr<const ClusterSpec> spec;
  };
  struct Duplicate {
    std::shared_ptr<const ClusterSpec> ignored;
    std::string message;
  };

  // `on_duplicate` is called when Publish comes by a name with more than one source.
  Roster(ClusterListener listener, std::function<void()> on_duplicate)
      : listener_(std::move(listener)), on_duplicate_(std::move(on_duplicate)) {}

  // A source has one claim at a time. These two take effect with the next Publish.
  void Offer(const std::string& source, Claim claim);
  void Withdraw(const std::string& source);
  void Publish();

  std::vector<Duplicate> Duplicates() const;

 private:
  struct Contest {
    std::map<std::string, Claim> claims;  // By source.
    std::string holder;
    std::shared_ptr<const ClusterSpec> published;

    const std::string& Oldest() const;
  };

  ClusterListener listener_;
  std::function<void()> on_duplicate_;
  std::map<std::string, std::string> claimed_names_;  // By source.
  std::map<std::string, Contest> contests_;           // By cluster name.
  std::set<std::string> changed_;
};

}  // namespace sharder
