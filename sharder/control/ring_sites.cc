#include "sharder/control/ring_sites.h"

#include <iterator>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"

namespace sharder {
namespace {

constexpr int kClustersPerBatch = 10;
constexpr absl::Duration kBatchInterval = absl::Milliseconds(50);

}  // namespace

RingSites::RingSites(LeaderContext& context, std::string ring_uid, Membership& membership,
                     std::function<void()> on_status)
    : context_(context),
      ring_uid_(std::move(ring_uid)),
      reconsider_(context.env,
                  [this] {
                    for (auto& [name, site] : sites_) site.runner().Reconsider();
                    for (auto& [name, source] : sources_) source.runner().Reconsider();
                  }),
      sweep_sources_(context.env,
                     [this] {
                       for (auto& [name, source] : sources_) source.OnClusterSwept();
                     }),
      next_batch_(context.env,
                  [this] {
                    Sync(view_);
                    sweep_sources_.RingSoon();
                  }),
      budget_([this] { Reconsider(); }),
      shared_{.membership = membership,
              .budget = budget_,
              .sync_period = context.options.sync_period,
              .on_status = std::move(on_status),
              .on_write = context.on_write} {}

void RingSites::Sync(std::shared_ptr<const RingView> view) {
  const bool keep = view_ != nullptr && SiteRunner::CanSwitch(view_->spec(), view->spec());
  view_ = std::move(view);
  const Clusters selected = twins_.Apply(view_->spec().name, Selected());
  selected_ = selected.size();
  shared_.stagger = kBatchInterval * (std::ssize(selected) / kClustersPerBatch);
  for (auto site = sites_.begin(); site != sites_.end();) {
    const auto wanted = selected.find(site->first);
    if (wanted == selected.end()) RetirePolicy(site->second);
    const bool stays = keep && wanted != selected.end() && wanted->second == site->second.cluster();
    site = stays ? std::next(site) : sites_.erase(site);
  }
  if (!next_batch_.pending()) UpdateBatch(selected);
  SyncSources();
}

// Starting a runner or changing its shards opens connections. A whole fleet's TLS handshakes at
// once would starve the Leases. A runner that is a moment behind is as safe as a second sharder.
void RingSites::UpdateBatch(const Clusters& selected) {
  auto next = selected.upper_bound(last_updated_);
  int updated = 0;
  for (size_t left = selected.size(); left > 0; --left, ++next) {
    if (next == selected.end()) next = selected.begin();
    const auto& [name, cluster] = *next;
    const auto site = sites_.find(name);
    if (site != sites_.end() && site->second.runner().site()->view == view_) continue;
    if (updated++ == kClustersPerBatch) return next_batch_.RingAfter(kBatchInterval);
    last_updated_ = name;
    if (site != sites_.end()) {
      site->second.runner().SetView(view_);
    } else {
      sites_.try_emplace(name, shared_, cluster, view_, ring_uid_, context_.options.count_objects,
                         [this] { sweep_sources_.RingSoon(); });
    }
  }
}

void RingSites::Rescan() {
  for (auto& [name, site] : sites_) site.runner().Rescan();
}

void RingSites::WatchSelectionIfEmpty() {
  const bool empty =
      absl::c_all_of(sites_, [](const auto& site) { return site.second.runner().looks_empty(); });
  for (auto& [name, site] : sites_) site.runner().WatchSelection(empty);
}

void RingSites::AddHints(std::vector<Problem>& hints) const {
  Selection selection;
  bool complete = true;
  for (const auto& [name, site] : sites_) {
    site.runner().AddHints(hints);
    complete = complete && site.runner().AddSelection(selection);
  }
  if (auto hint = selection.Hint(view_->spec()); hint && complete) hints.push_back(*hint);
}

// A sum of some of the clusters would look like a drop, and shards would be scaled in.
std::map<GroupResource, ShardCounts> RingSites::CountObjects() const {
  std::map<GroupResource, ShardCounts> counts;
  std::set<GroupResource> uncounted;
  for (const auto& [name, site] : sites_) site.runner().AddCounts(counts, uncounted);
  for (const GroupResource& name : uncounted) counts.erase(name);
  if (!context_.fleet_synced || sites_.size() < selected_) counts.clear();
  return counts;
}

void RingSites::RetirePolicies() {
  for (auto& [name, site] : sites_) RetirePolicy(site);
}

std::vector<const ClusterSite*> RingSites::clusters() const {
  std::vector<const ClusterSite*> sites;
  sites.reserve(sites_.size());
  for (const auto& [name, site] : sites_) sites.push_back(&site);
  return sites;
}

RingSites::Clusters RingSites::Selected() const {
  const ClusterSelector selector = context_.options.ClusterSelectorOf(view_->spec());
  Clusters selected;
  if (selector.include_control_cluster) selected[""] = context_.control;
  for (const auto& [name, cluster] : context_.provided) {
    if (selector.provided.Matches(cluster->spec.labels)) selected[name] = cluster;
  }
  return selected;
}

void RingSites::RetirePolicy(ClusterSite& site) {
  if (std::unique_ptr<PolicyKeeper> policy = site.TakePolicy()) {
    context_.retire_policy(site.cluster(), std::move(policy));
  }
}

void RingSites::SyncSources() {
  const RingSpec& ring = view_->spec();
  std::map<GroupResource, std::pair<ApiResource, std::string>> wanted;  // Each with its namespace.
  if (ring.partition_by == PartitionBy::kCluster && !ring.flux) {
    const std::string& ns = context_.options.fleet.secrets_namespace;
    if (!ns.empty()) wanted[SecretResource().name()] = {SecretResource(), ns};
    // ClusterProfiles need not even be served while the ring has no cluster from one.
    for (const auto& [name, site] : sites_) {
      const std::optional<EventSubject>& object = site.cluster()->spec.object;
      if (object) wanted.try_emplace(object->resource.name(), object->resource, object->ns);
    }
  }
  std::erase_if(sources_, [&](const auto& source) { return !wanted.contains(source.first); });
  for (const auto& [name, where] : wanted) {
    sources_.try_emplace(name, shared_, *context_.control, where.second)
        .first->second.Sync(view_, where.first, clusters());
  }
}

}  // namespace sharder
