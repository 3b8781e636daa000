#include "sharder/control/cluster_site.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"

namespace sharder {

ClusterSite::ClusterSite(SiteRunner::Shared& shared, std::shared_ptr<Cluster> cluster,
                         std::shared_ptr<const RingView> view, std::string ring_uid,
                         bool counts_objects, std::function<void()> on_swept)
    : shared_(shared),
      cluster_(std::move(cluster)),
      ring_uid_(std::move(ring_uid)),
      on_swept_(std::move(on_swept)),
      counts_objects_(counts_objects),
      update_policy_(cluster_->client->env(), [this] { UpdatePolicy(); }),
      narrow_(cluster_->client->env(), [this] {
        if (std::optional<Site> site = runner_->NarrowerSite()) Run(*std::move(site));
      }) {
  Run(Site::Of(std::move(view), cluster_->name()));
}

void ClusterSite::Run(Site site) {
  const auto on_discovered = [this](const Site& discovered) {
    cluster_->on_reached();
    discovered_ = discovered.Unsplit();
    update_policy_.RingSoon();
  };
  const auto on_swept = [this] {
    update_policy_.RingSoon();
    on_swept_();
  };
  runner_.emplace(shared_, std::move(site),
                  SiteRunner::Options{.client = *cluster_->client,
                                      .throttle = cluster_->throttle,
                                      .rules = {.counts_objects = counts_objects_},
                                      .on_discovered = on_discovered,
                                      .on_too_wide = [this] { narrow_.RingSoon(); },
                                      .on_swept = on_swept});
}

std::unique_ptr<PolicyKeeper> ClusterSite::TakePolicy() {
  update_policy_.Cancel();
  discovered_.reset();
  if (!runner_->site()->ring().spec().admission_policy && !policy_active()) return nullptr;
  return std::move(policy_);
}

std::vector<Problem> ClusterSite::Problems() const {
  std::vector<Problem> problems = runner_->Problems(cluster_->user());
  if (policy_ != nullptr && !policy_->status().ok()) {
    problems.push_back({ProblemKind::kPolicyUnavailable,
                        absl::StrCat("no admission policy", runner_->site()->Where(), ": ",
                                     Printable(policy_->status().message())),
                        cluster_->name()});
  }
  return problems;
}

void ClusterSite::UpdatePolicy() {
  if (!discovered_) return;
  if (policy_ == nullptr) {
    policy_ = PolicyKeeper::Create(
        *cluster_->client, cluster_->name(), ring_uid_,
        {.on_status = shared_.on_status, .on_effective = [this] { runner_->SweepSoon(); }});
  }
  policy_->Update(*discovered_, runner_->ChildrenFollowKeys());
}

}  // namespace sharder
