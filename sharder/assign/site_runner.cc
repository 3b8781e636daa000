#include "sharder/assign/site_runner.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "sharder/assign/find/handover_watch.h"
#include "sharder/base/assert.h"
#include "sharder/protocol/permissions.h"

namespace sharder {
namespace {

constexpr absl::Duration kRelistAfterDrop = absl::Seconds(30);
// Time for the other resources to be discovered, or for a failover to get under way.
constexpr absl::Duration kQuietPeriod = absl::Milliseconds(250);
constexpr absl::Duration kMaxQuietPeriod = absl::Seconds(10);

bool Includes(const std::vector<std::string>& all, const std::vector<std::string>& some) {
  return std::includes(all.begin(), all.end(), some.begin(), some.end());
}

std::vector<std::string> AwayShards(const RingView& ring) {
  std::vector<std::string> away;
  for (const Shard& shard : ring.shards()) {
    if (shard.away) away.push_back(shard.name);
  }
  return away;
}

bool SamePlacement(const RingView& a, const RingView& b) {
  return a.placed() == b.placed() && a.all_cordoned() == b.all_cordoned() && a.spec() == b.spec();
}

bool SameFamilies(const RingSpec& a, const RingSpec& b) {
  const auto kind = [](const RingSpec& ring) {
    return std::pair(ring.partition_by == PartitionBy::kRootOwner,
                     ring.children_lead_time.has_value());
  };
  return kind(a) == kind(b);
}

bool SameBalance(const RingView& a, const RingView& b) {
  return SamePlacement(a, b) && a.available() == b.available() && AwayShards(a) == AwayShards(b);
}

bool SameLeaseNamespaces(const RingView& a, const RingView& b) {
  return !a.spec().admission_policy || absl::c_all_of(a.available(), [&](const std::string& shard) {
    return a.Find(shard)->lease_namespace == b.Find(shard)->lease_namespace;
  });
}

}  // namespace

SiteRunner::SiteRunner(Shared& shared, Site site, Options options)
    : shared_(shared),
      on_discovered_(std::move(options.on_discovered)),
      on_too_wide_(std::move(options.on_too_wide)),
      on_granted_(std::move(options.on_granted)),
      on_swept_(std::move(options.on_swept)),
      context_{.env = options.client.env(),
               .client = options.client,
               .throttle = options.throttle,
               .listener = *this,
               .rules = std::move(options.rules),
               .current = std::make_shared<const Site>(site)},
      assigner_(context_, shared.membership, shared.budget),
      sweeper_(context_, assigner_, shared.stagger, shared.sync_period),
      resume_(context_.env, [this] {
        for (Finder* finder : finders()) finder->Resume();
        for (const Resource& resource : resources_) {
          if (resource.search != nullptr) resource.search->Resume();
        }
        sweeper_.Resume();
      }) {
  for (SiteResource& resource : site.resources) {
    resource.served = resource.undiscovered = false;  // Until its Probe says so.
    resources_.push_back(
        {.probe = std::make_unique<Probe>(context_.client, resource.spec.name, resource.ns,
                                          shared.stagger, [this] { Sync(); })});
  }
  site.namespaces = WatchNamespaces(site.ring().spec().namespace_selector);
  context_.current = std::make_shared<const Site>(std::move(site));
  Sync();
}

bool SiteRunner::CanSwitch(const RingSpec& from, const RingSpec& to) {
  return from.resources == to.resources && from.namespace_selector == to.namespace_selector &&
         from.object_selector == to.object_selector && SameFamilies(from, to);
}

void SiteRunner::SetView(std::shared_ptr<const RingView> view) {
  const std::shared_ptr<const RingView> before = context_.site().view;
  SHARDER_ASSERT(CanSwitch(before->spec(), view->spec()));
  context_.current = std::make_shared<const Site>(context_.site().WithRing(std::move(view)));
  if (SameBalance(*before, context_.ring())) {
    // The admission policy knows a shard by the namespace of its Lease.
    if (!SameLeaseNamespaces(*before, context_.ring())) Sync();
    return;
  }
  const std::vector<std::string>& available = context_.ring().available();
  const bool some_left = !Includes(available, before->available());
  const bool some_joined = !Includes(before->available(), available);
  if ((some_left || some_joined) && !available.empty()) {
    for (Finder* finder : finders()) {
      context_.env.metrics().CountWatchRestart("membership");
      finder->FollowShards(some_left);
    }
  }
  Sync();
  if (NeedsSweep(*before)) RestartSweep(some_joined ? absl::ZeroDuration() : kQuietPeriod);
  OnHomesChanged();
  Reconsider();
}

// Whether the change from `before` can give an object on a live shard a reason to leave it.
bool SiteRunner::NeedsSweep(const RingView& before) {
  const RingView& ring = context_.ring();
  const bool some_back = !Includes(AwayShards(ring), AwayShards(before));
  if (some_back && std::exchange(shard_awaited_, false)) return true;
  if (!SamePlacement(before, ring)) return true;
  return std::any_of(ring.available().begin(), ring.available().end(), [&](const auto& shard) {
    return !before.IsAvailable(shard) && sweeper_.MayHaveObjects(shard);
  });
}

void SiteRunner::Reconsider() {
  assigner_.Reconsider();
  resume_.RingSoon();
}

void SiteRunner::Rescan() {
  for (Finder* finder : finders()) finder->RestartWithin(absl::Milliseconds(100));
  sweeper_.Hurry();
}

void SiteRunner::WatchSelection(bool wanted) {
  for (size_t index = 0; index < resources_.size(); ++index) {
    Resource& resource = resources_[index];
    if (!wanted || resource.finder == nullptr || !context_.site().IsMain(index)) {
      resource.selection.reset();
    } else if (resource.selection == nullptr) {
      resource.selection = std::make_unique<SelectionWatch>(context_, index, shared_.stagger);
    }
  }
}

// Returns what Site::namespaces asks for.
std::shared_ptr<const std::set<std::string>> SiteRunner::WatchNamespaces(const Selector& selector) {
  if (!NeedsNamespaceWatch(selector)) return nullptr;
  const auto names = std::make_shared<std::set<std::string>>();
  const auto on_update = [this, names](const Object& ns) {
    if (!names->insert(ns.meta.name).second) return;
    for (Finder* finder : finders()) finder->ListNamespace(ns.meta.name);
  };
  namespaces_ = Reflector::Start(
      context_.client, {.resource = NamespaceResource(), .label_selector = selector.ToString()},
      {.on_update = on_update,
       .on_remove = [names](const std::string&, const std::string& name) { names->erase(name); },
       .on_status = [this] { Sync(); }});
  namespaces_->RelistEvery(shared_.sync_period);
  namespaces_->set_stagger(shared_.stagger);
  return names;
}

// Brings the Site and the finders in line with what the probes and the ring say.
void SiteRunner::Sync() {
  const std::shared_ptr<const Site> before = context_.current;
  Site site = *before;
  // Until it is known which kinds the main resources are, a child cannot tell what its owner is. In
  // a whole family, any object may be both.
  const bool whole = site.ring().spec().moves_whole_families();
  bool owners_probed = true;
  bool owners_known = true;
  bool more_known = false;
  for (size_t index = 0; index < resources_.size(); ++index) {
    const std::optional<Probe::Result>& result = resources_[index].probe->result();
    SiteResource& resource = site.resources[index];
    resource.served = result && result->served;
    resource.undiscovered = result && !result->served && !result->not_served();
    if (resource.served) resource.api = *result->served;
    if (!site.IsMain(index) && !whole) continue;
    owners_probed &= result.has_value();
    owners_known &= !site.IsMain(index) || (result && !resource.undiscovered);
    more_known |= before->resources[index].undiscovered && !resource.undiscovered;
  }
  context_.current = std::make_shared<const Site>(site);

  const bool can_work =
      !site.ring().available().empty() && (namespaces_ == nullptr || namespaces_->synced());
  bool changed = false;
  for (size_t index = 0; index < resources_.size(); ++index) {
    Resource& resource = resources_[index];
    const bool needs_others = whole || !site.IsMain(index);
    const bool active =
        can_work && site.resources[index].served && (owners_probed || !needs_others);
    const bool lacks_verbs =
        resource.probe->result() && !resource.probe->result()->missing_verbs.empty();
    const bool granted = std::exchange(resource.lacked_verbs, lacks_verbs) && !lacks_verbs;
    if (granted) on_granted_(site.resources[index]);
    if (active != (resource.finder != nullptr) || site.api(index) != before->api(index) ||
        (more_known && needs_others)) {
      changed = true;
      resource.finder.reset();
      resource.search.reset();
      resource.handovers.reset();
      resource.selection.reset();
      assigner_.Forget(index);
      sweeper_.Remove(index);
      if (!active) continue;
      sweeper_.Add(index);
      if (!site.IsMain(index)) {
        resource.search = std::make_unique<ChildSearch>(context_, assigner_, index);
      }
      resource.finder = std::make_unique<Finder>(context_, assigner_, index, shared_.stagger,
                                                 shared_.sync_period);
    } else if (granted && active) {
      resource.finder->Restart();
      for (size_t other = 0; other < resources_.size(); ++other) assigner_.RetryNow(other);
    }
    if (!active || !site.IsMain(index) || !site.ring().spec().hands_over_directly()) {
      resource.handovers.reset();
    } else if (resource.handovers == nullptr) {
      resource.handovers = WatchHandovers(context_, assigner_, index);
      resource.handovers->set_stagger(shared_.stagger);
    }
  }
  if (changed || resources_.empty()) RestartSweep(kQuietPeriod);
  if (owners_known) on_discovered_(site);
  if (NarrowerSite()) on_too_wide_();
  shared_.on_status();
}

void SiteRunner::RestartSweep(absl::Duration quiet) {
  // A ring with a grace period expects rollouts, and can wait for the next shard to join.
  quiet = std::clamp(context_.ring().spec().failover_grace_period, quiet, kMaxQuietPeriod);
  sweeper_.Restart(quiet);
}

std::vector<Finder*> SiteRunner::finders() const {
  std::vector<Finder*> finders;
  for (const Resource& resource : resources_) {
    if (resource.finder != nullptr) finders.push_back(resource.finder.get());
  }
  return finders;
}

void SiteRunner::SetLooksEmpty(bool empty) {
  if (std::exchange(looks_empty_, empty) != empty) shared_.on_status();
}

void SiteRunner::OnSwept() {
  for (Resource& resource : resources_) {
    if (resource.selection == nullptr || !resource.selection->ended()) continue;
    resource.selection.reset();
    shared_.on_status();
  }
  SetLooksEmpty(sweeper_.SawNoOwner());
  on_swept_();
}

void SiteRunner::OnMoved(size_t resource, const std::string& from, const ObjectMeta& before,
                         const ObjectMeta& after) {
  if (ShardCounter* counter = sweeper_.CounterOf(resource)) counter->OnMoved(from, before, after);
}

void SiteRunner::OnDrainsChanged() {
  sweeper_.NoteDrainsChanged();
  OnHomesChanged();
}

void SiteRunner::OnHomesChanged() {
  const bool follow = assigner_.families().ChildrenFollowKeys();
  if (std::exchange(children_follow_keys_, follow) != follow) on_swept_();
}

void SiteRunner::OnDropped() {
  sweeper_.NoteMisplaced();
  for (Finder* finder : finders()) finder->ListAgain(kRelistAfterDrop);
}

void SiteRunner::OnStraysWanted(size_t resource) {
  Finder* finder = resources_[resource].finder.get();
  if (finder == nullptr) return;
  finder->ListStraysAgain();
  // Members that were left to their family's move may have no label.
  if (context_.ring().spec().moves_whole_families()) finder->ListAgain(kRelistAfterDrop);
}

// Whatever kept us from listing may also have brought back old labels.
void SiteRunner::OnListRecovered() { RestartSweep(kQuietPeriod); }

void SiteRunner::OnChildrenWanted(const ObjectId& owner, const std::string& shard) {
  for (const Resource& resource : resources_) {
    if (resource.search != nullptr) resource.search->Find(owner, shard);
  }
}

void SiteRunner::OnOrphansWanted() {
  for (const Resource& resource : resources_) {
    if (resource.search != nullptr) resource.finder->ListAgain(absl::ZeroDuration());
  }
}

}  // namespace sharder
