#include "sharder/fleet/cluster_registry.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"

namespace sharder {

const std::string& ClusterRegistry::Cluster::Oldest() const {
  return std::min_element(
             claims.begin(), claims.end(),
             [](const auto& a, const auto& b) { return a.second->since < b.second->since; })
      ->first;
}

void ClusterRegistry::Offer(const std::string& source, Claim claim) {
  const std::string name = claim->name;
  std::set<std::string> changed = {name};
  if (const auto before = Release(source)) changed.insert(*before);
  claimed_names_[source] = name;
  clusters_[name].claims[source] = std::move(claim);
  for (const std::string& each : changed) Publish(each);
}

void ClusterRegistry::Withdraw(const std::string& source) {
  if (const auto name = Release(source)) Publish(*name);
}

// Returns the name that `source` had claimed, if any.
std::optional<std::string> ClusterRegistry::Release(const std::string& source) {
  const auto claimed = claimed_names_.extract(source);
  if (claimed.empty()) return std::nullopt;
  clusters_[claimed.mapped()].claims.erase(source);
  return claimed.mapped();
}

void ClusterRegistry::Publish(const std::string& name) {
  Cluster& cluster = clusters_[name];
  const auto before = cluster.published;
  if (cluster.claims.empty()) {
    clusters_.erase(name);
    if (before != nullptr) listener_.on_remove(name);
    return;
  }
  if (!cluster.claims.contains(cluster.holder)) cluster.holder = cluster.Oldest();
  cluster.published = cluster.claims.at(cluster.holder);
  if (cluster.claims.size() > 1) on_duplicate_();
  if (before == nullptr || *before != *cluster.published) listener_.on_update(*cluster.published);
}

std::vector<ClusterRegistry::Duplicate> ClusterRegistry::Duplicates() const {
  std::vector<Duplicate> duplicates;
  for (const auto& [name, cluster] : clusters_) {
    if (cluster.published == nullptr) continue;
    for (const auto& [source, claim] : cluster.claims) {
      if (source == cluster.holder) continue;
      duplicates.push_back(
          {claim,
           absl::StrCat(claim->source, " is ignored: cluster ", Quoted(name),
                        " already comes from ", cluster.published->source, "; rename or remove one",
                        source == cluster.Oldest() ? " before a restart swaps the two" : "")});
    }
  }
  return duplicates;
}

}  // namespace sharder
