#include "sharder/control/twin_filter.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

std::vector<const Cluster*> OldestFirst(const TwinFilter::Clusters& clusters) {
  std::vector<const Cluster*> ordered;
  ordered.reserve(clusters.size());
  for (const auto& [name, cluster] : clusters) ordered.push_back(cluster.get());
  std::stable_sort(ordered.begin(), ordered.end(), [](const Cluster* a, const Cluster* b) {
    return a->spec.since < b->spec.since;
  });
  return ordered;
}

// Clusters that have yet to say which they are. One with the same address or authority may be the
// twin of such a cluster, and must not take its place just by answering first. No other waits.
class Unanswered {
 public:
  void Add(const RestConfig& config) {
    traits_.insert({config.endpoint.url, config.endpoint.ca_pem, config.ca_file});
    traits_.erase("");
  }
  bool Resembles(const RestConfig& config) const {
    return traits_.contains(config.endpoint.url) || traits_.contains(config.endpoint.ca_pem) ||
           traits_.contains(config.ca_file);
  }

 private:
  std::set<absl::string_view> traits_;
};

std::string NameAndSource(const Cluster& cluster) {
  if (cluster.name().empty()) return "the control cluster";
  return absl::StrCat(Quoted(cluster.name()), " (", cluster.spec.source, ")");
}

}  // namespace

TwinFilter::Clusters TwinFilter::Apply(const std::string& ring, Clusters selected) {
  const bool alone = selected.size() == 1;
  std::map<ClusterId, const Cluster*> oldest;
  Unanswered unanswered;
  std::set<std::string> served;
  std::map<std::string, std::string> twins;
  waiting_ = false;
  for (const Cluster* cluster : OldestFirst(selected)) {
    const std::string& name = cluster->name();
    // A provided cluster is asked even while it is alone: it may be down when a twin is added.
    const auto [id, awaited] =
        alone && name.empty() ? ClusterIdentities::Finding() : context_.identities.Identify(name);
    const Cluster* first = id ? oldest.try_emplace(*id, cluster).first->second : nullptr;
    if (first != nullptr && first != cluster) {
      NoteTwin(ring, *cluster, *first, twins);
    } else if (!alone && !served_.contains(name) &&
               (awaited || unanswered.Resembles(cluster->spec.config))) {
      waiting_ = true;
    } else {
      served.insert(name);
    }
    if (awaited) unanswered.Add(cluster->spec.config);
  }
  served_ = std::move(served);
  twins_ = std::move(twins);
  std::erase_if(selected, [this](const auto& entry) { return !served_.contains(entry.first); });
  return selected;
}

void TwinFilter::NoteTwin(const std::string& ring, const Cluster& twin, const Cluster& served,
                          std::map<std::string, std::string>& twins) const {
  const std::string& message = twins[twin.name()] = absl::StrCat(
      "cluster ", NameAndSource(twin), " is ignored: it is the same cluster as ",
      NameAndSource(served), "; remove one, or leave one out with spec.clusterSelector");
  if (twin.spec.object && !twins_.contains(twin.name())) {
    context_.events.Warn(*twin.spec.object, "DuplicateCluster",
                         absl::StrCat("ring ", Quoted(ring), ": ", message));
  }
}

std::vector<Problem> TwinFilter::Problems() const {
  std::vector<Problem> problems;
  problems.reserve(twins_.size());
  for (const auto& [name, message] : twins_) {
    problems.push_back({ProblemKind::kInvalidCluster, message, name});
  }
  return problems;
}

}  // namespace sharder
