#include "sharder/control/ring_sites.h"

#include <utility>

namespace sharder {
namespace {

constexpr int kClustersPerBatch = 10;
constexpr absl::Duration kBatchInterval = absl::Milliseconds(50);

}  // namespace

RingSites::RingSites(Term& term, std::string ring_uid, Membership& membership,
                     std::function<void()> on_status)
    : term_(term),
      reconsider_(term.env,
                  [this] {
                    for (auto& [name, entry] : entries_) entry.runner->Reconsider();
                    if (secrets_) secrets_->runner().Reconsider();
                  }),
      sweep_secrets_(term.env,
                     [this] {
                       if (secrets_) secrets_->runner().SweepSoon();
                     }),
      next_batch_(term.env,
                  [this] {
                    Sync(view_);
                    sweep_secrets_.RingSoon();
                  }),
      budget_([this] { Reconsider(); }),
      shared_{.options = term.options,
              .ring_uid = std::move(ring_uid),
              .membership = membership,
              .budget = budget_,
              .on_status = std::move(on_status),
              .on_holders = [this] { sweep_secrets_.RingSoon(); },
              .on_write = term.on_write} {}

void RingSites::Sync(std::shared_ptr<const RingView> view) {
  const bool keep = view_ != nullptr && SiteRunner::CanSwitch(view_->spec(), view->spec());
  view_ = std::move(view);
  const Clusters selected = Selected();
  shared_.stagger = kBatchInterval * (std::ssize(selected) / kClustersPerBatch);
  std::erase_if(entries_, [&](const auto& named) {
    const auto wanted = selected.find(named.first);
    if (wanted == selected.end()) RetirePolicy(named.second);
    return wanted == selected.end() || wanted->second != named.second.cluster || !keep;
  });
  if (!catching_up()) UpdateBatch(selected);
  SyncSecrets();
}

// Starting a runner or changing its shards opens connections. A whole fleet's TLS handshakes at
// once would starve the Leases. A runner that is a moment behind is as safe as a second sharder.
void RingSites::UpdateBatch(const Clusters& selected) {
  auto next = selected.upper_bound(last_updated_);
  int updated = 0;
  for (size_t left = selected.size(); left > 0; --left, ++next) {
    if (next == selected.end()) next = selected.begin();
    const auto& [name, cluster] = *next;
    const auto entry = entries_.find(name);
    if (entry != entries_.end() && entry->second.runner->site().view == view_) continue;
    if (updated++ == kClustersPerBatch) return next_batch_.RingAfter(kBatchInterval);
    last_updated_ = name;
    if (entry != entries_.end()) {
      entry->second.runner->SetView(view_);
    } else {
      entries_[name] = {cluster, std::make_unique<SiteRunner>(shared_, *cluster, view_)};
    }
  }
}

void RingSites::RetirePolicies() {
  for (auto& [name, entry] : entries_) RetirePolicy(entry);
}

std::vector<const SiteRunner*> RingSites::runners() const {
  std::vector<const SiteRunner*> runners;
  runners.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) runners.push_back(entry.runner.get());
  return runners;
}

RingSites::Clusters RingSites::Selected() const {
  const ClusterSelector selector = view_->spec().cluster_selector.value_or(
      ClusterSelector{.include_control_cluster = !term_.options.fleet.enabled()});
  Clusters selected;
  if (selector.include_control_cluster) selected[""] = term_.control;
  for (const auto& [name, cluster] : term_.provided) {
    if (selector.provided.Matches(cluster->spec.labels)) selected[name] = cluster;
  }
  return selected;
}

void RingSites::RetirePolicy(const Entry& entry) {
  if (std::unique_ptr<PolicyKeeper> policy = entry.runner->TakePolicy()) {
    term_.retire_policy(entry.cluster, std::move(policy));
  }
}

void RingSites::SyncSecrets() {
  const RingSpec& ring = view_->spec();
  const std::string& ns = term_.options.fleet.secrets_namespace;
  if (ring.partition_by != PartitionBy::kCluster || ns.empty() || ring.flux) {
    secrets_.reset();
    return;
  }
  if (secrets_ == nullptr) secrets_ = std::make_unique<SecretSite>(shared_, *term_.control, ns);
  secrets_->Sync(view_, runners());
}

}  // namespace sharder
