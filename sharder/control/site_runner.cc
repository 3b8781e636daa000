#include "sharder/control/site_runner.h"

#include <algorithm>

#include "absl/strings/str_join.h"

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

bool SameBalance(const RingView& a, const RingView& b) {
  return &a.placement() == &b.placement() && a.available() == b.available() &&
         AwayShards(a) == AwayShards(b) && a.spec() == b.spec();
}

}  // namespace

SiteRunner::SiteRunner(Shared& shared, Cluster& cluster, std::shared_ptr<const RingView> view,
                       std::optional<SiteDelegate> delegate)
    : shared_(shared),
      site_{.env = cluster.client->env(),
            .cluster = cluster,
            .stagger = shared.stagger,
            .view = view,
            .scope = {.cluster = cluster.name(),
                      .client = cluster.client,
                      .namespace_selector = view->spec().namespace_selector},
            .apis = std::vector<ApiResource>(view->spec().resources.size()),
            .active = std::vector<bool>(view->spec().resources.size()),
            .delegate = std::move(delegate)},
      drains_(site_, shared.budget),
      assigner_(site_, shared.membership, drains_, followers_,
                {.on_room = [this] { resume_.RingSoon(); },
                 .on_misplaced = [this] { sweeper_.NoteMisplaced(); },
                 .on_handed_over = [this] { sweeper_.NoteProgress(); },
                 .on_dropped =
                     [this] {
                       sweeper_.NoteMisplaced();
                       for (Resource& resource : resources_) {
                         if (resource.finder) resource.finder->RestartWithin(kRelistAfterDrop);
                       }
                     },
                 .on_refused = [this](size_t index) { resources_[index].probe->Recheck(); },
                 .on_owner_selected = [this](const std::string& ns) { ListChildren(ns); },
                 .on_problem = shared.on_status,
                 .on_write = shared.on_write}),
      sweeper_(site_, assigner_, drains_, followers_, shared.options.sync_period,
               [this, had_stuck = false]() mutable {
                 const bool stuck = drains_.stuck() > 0;
                 if (std::exchange(had_stuck, stuck) || stuck) shared_.on_status();
                 if (!site_.delegate) shared_.on_holders();
               }),
      resume_(site_.env, [this] { Resume(); }),
      list_children_(site_.env, [this] { ListChildren(""); }) {
  for (const RingResourceSpec& resource : view->spec().resources) {
    resources_.push_back(
        {.probe = std::make_unique<Probe>(*cluster.client, resource.name, site_.only_namespace(),
                                          [this] { Sync(); })});
  }
  WatchNamespaces();
  Sync();
  ListChildren("");
}

bool SiteRunner::CanSwitch(const RingSpec& from, const RingSpec& to) {
  return from.resources == to.resources && from.namespace_selector == to.namespace_selector &&
         from.object_selector == to.object_selector;
}

void SiteRunner::SetView(std::shared_ptr<const RingView> view) {
  const std::shared_ptr<const RingView> before = std::exchange(site_.view, std::move(view));
  if (SameBalance(*before, site_.ring())) return;
  const std::vector<std::string>& available = site_.ring().available();
  const bool some_left = !Includes(available, before->available());
  const bool some_joined = !Includes(before->available(), available);
  if ((some_left || some_joined) && !available.empty()) {
    for (Resource& resource : resources_) {
      if (resource.finder == nullptr) continue;
      site_.env.metrics().CountWatchRestart("membership");
      resource.finder->FollowShards(some_left);
    }
  }
  Sync();
  RestartSweep(some_joined ? absl::ZeroDuration() : kQuietPeriod);
  assigner_.Reconsider();
}

void SiteRunner::Rescan() {
  for (Resource& resource : resources_) {
    if (resource.finder) resource.finder->RestartWithin(absl::Milliseconds(100));
  }
  sweeper_.Hurry();
}

std::unique_ptr<PolicyKeeper> SiteRunner::TakePolicy() {
  if (!site_.ring().spec().admission_policy && !policy_active()) return nullptr;
  return std::move(policy_);
}

void SiteRunner::WatchNamespaces() {
  const Selector& selector = site_.scope.namespace_selector;
  if (std::all_of(selector.requirements.begin(), selector.requirements.end(),
                  [](const Requirement& r) { return r.key == kNamespaceNameLabel; })) {
    return;
  }
  std::set<std::string>& names = site_.scope.namespaces.emplace();
  const auto on_update = [this, &names](const Object& ns) {
    if (!names.insert(ns.meta.name).second) return;
    for (Resource& resource : resources_) {
      if (resource.finder) resource.finder->ListNamespace(ns.meta.name);
    }
  };
  namespaces_ = Reflector::Start(
      *site_.cluster.client,
      {.resource = NamespaceResource(), .label_selector = selector.ToString()},
      {.on_update = on_update,
       .on_remove = [&names](const std::string&, const std::string& name) { names.erase(name); },
       .on_status = [this] { Sync(); }});
}

// Brings the finders in line with what the probes and the ring say.
void SiteRunner::Sync() {
  const bool can_work =
      !site_.ring().available().empty() && (namespaces_ == nullptr || namespaces_->synced());
  // Until it is known which kinds the main resources are, a child cannot tell what its owner is.
  bool owners_known = true;
  bool changed = false;
  site_.scope.resources.clear();
  for (size_t index = 0; index < resources_.size(); ++index) {
    Resource& resource = resources_[index];
    const Probe::Result result = resource.probe->result().value_or(Probe::Result());
    const bool main = site_.IsMain(index);
    if (main && !result.served && !result.not_served()) owners_known = false;

    const bool active = can_work && result.served && (main || owners_known);
    const bool moved = result.served && *result.served != site_.apis[index];
    if (result.served) {
      site_.apis[index] = *result.served;
      site_.scope.resources.push_back({*result.served, site_.resource(index).role});
    }
    const bool granted = std::exchange(resource.lacked_verbs, !result.missing_verbs.empty()) &&
                         !resource.lacked_verbs;
    if (active != site_.active[index] || moved) {
      changed = true;
      site_.active[index] = active;
      resource.finder.reset();
      assigner_.Forget(index);
      if (active) StartFinder(index);
    } else if (granted && active) {
      resource.finder->Restart();
      for (size_t other = 0; other < resources_.size(); ++other) assigner_.RetryNow(other);
    }
  }
  if (changed || resources_.empty()) RestartSweep(kQuietPeriod);
  if (owners_known) UpdatePolicy();
  shared_.on_status();
}

void SiteRunner::StartFinder(size_t index) {
  const auto on_failure = [this, index](const absl::Status& status) {
    if (absl::IsPermissionDenied(status) || absl::IsNotFound(status)) {
      resources_[index].probe->Recheck();
    }
  };
  const auto on_status = [this, index, was_failing = false]() mutable {
    // Whatever kept us from listing may also have brought back old labels.
    const bool failing = !resources_[index].finder->list_error().ok();
    if (std::exchange(was_failing, failing) && !failing) RestartSweep(kQuietPeriod);
    shared_.on_status();
  };
  resources_[index].finder = std::make_unique<Finder>(
      site_, assigner_, index,
      Finder::Callbacks{on_status, on_failure, /*on_pin=*/[this] { sweeper_.Hurry(); }});
}

void SiteRunner::Resume() {
  for (Resource& resource : resources_) {
    if (resource.finder) resource.finder->Resume();
  }
  sweeper_.Resume();
}

void SiteRunner::ListChildren(const std::string& ns) {
  for (size_t index = 0; index < resources_.size(); ++index) {
    Finder* finder = resources_[index].finder.get();
    if (finder == nullptr || site_.IsMain(index)) continue;
    if (ns.empty()) {
      finder->RestartWithin(absl::Seconds(1));
    } else {
      finder->ListNamespace(ns);
    }
  }
  // An owner that comes back into the selection with its label is on no watch.
  if (!site_.ring().spec().object_selector.requirements.empty()) {
    list_children_.RingWithin(shared_.options.sync_period);
  }
}

void SiteRunner::UpdatePolicy() {
  if (site_.delegate) return;
  if (policy_ == nullptr) {
    policy_ = PolicyKeeper::Create(
        *site_.cluster.client, site_.cluster.name(), shared_.ring_uid,
        {.on_status = shared_.on_status, .on_effective = [this] { sweeper_.Hurry(); }});
  }
  std::vector<ApiResource> main;
  for (const ServedResource& resource : site_.scope.resources) {
    if (resource.role == Role::kMain) main.push_back(resource.api);
  }
  policy_->Update(site_.view, std::move(main));
}

void SiteRunner::RestartSweep(absl::Duration quiet) {
  // A ring with a grace period expects rollouts, and can wait for the next shard to join.
  quiet = std::clamp(site_.ring().spec().failover_grace_period, quiet, kMaxQuietPeriod);
  if (!site_.ring().available().empty()) return sweeper_.Restart(quiet);
  sweeper_.Stop();
  drains_.Clear();
  followers_.Clear();
}

bool SiteRunner::assessed() const {
  if (namespaces_ != nullptr && !namespaces_->synced() && HttpCodeOf(namespaces_->status()) == 0) {
    return false;
  }
  return std::all_of(resources_.begin(), resources_.end(), [](const Resource& resource) {
    return resource.probe->result() && (resource.finder == nullptr || resource.finder->tried());
  });
}

std::optional<Problem> SiteRunner::ProblemWith(size_t index) const {
  const Resource& resource = resources_[index];
  const std::optional<Probe::Result>& result = resource.probe->result();
  if (!result) return std::nullopt;
  const Cluster& cluster = site_.cluster;
  const std::string name = site_.resource(index).name.ToString();
  const std::string what = absl::StrCat(name, cluster.Where());
  const auto problem = [&](ProblemKind kind, const auto&... text) {
    return Problem{kind, Printable(absl::StrCat(text...)), cluster.name(), name};
  };

  if (result->not_served()) {
    return problem(
        ProblemKind::kResourceNotServed,
        cluster.is_control() ? "" : absl::StrCat("cluster ", Quoted(cluster.name()), ": "),
        result->error.message());
  }
  if (const std::vector<std::string>& verbs = result->missing_verbs; !verbs.empty()) {
    return problem(ProblemKind::kMissingPermission, "cannot ", absl::StrJoin(verbs, " or "), " ",
                   what, ": forbidden; grant \"", absl::StrJoin(verbs, "\", \""), "\" to ",
                   cluster.is_control() ? absl::StrCat(shared_.options.own_namespace, "/sharder")
                                        : absl::StrCat("the user of ", cluster.spec.source));
  }
  if (!result->error.ok()) {
    return problem(ProblemKind::kClusterUnreachable, "cannot discover ", what, ": ",
                   result->error.message());
  }
  if (resource.finder == nullptr) return std::nullopt;
  if (const absl::Status& error = resource.finder->list_error(); !error.ok()) {
    return problem(KindOfFailure(error), "cannot list ", what, ": ", error.message());
  }
  if (const absl::Status& error = resource.finder->watch_error(); !error.ok()) {
    return problem(ProblemKind::kStaleWatch, "the watch of ", what,
                   " keeps failing, so new objects are labelled late: ", error.message());
  }
  return std::nullopt;
}

std::vector<Problem> SiteRunner::Problems() const {
  std::vector<Problem> problems = assigner_.Problems();
  for (Problem& problem : drains_.Problems()) problems.push_back(std::move(problem));
  for (size_t index = 0; index < resources_.size(); ++index) {
    std::optional<Problem> problem = ProblemWith(index);
    if (!problem) continue;
    // The objects are not the problem while the permission is.
    if (problem->kind == ProblemKind::kMissingPermission) {
      std::erase_if(problems,
                    [](const Problem& p) { return p.kind == ProblemKind::kPatchRejected; });
    }
    problems.push_back(*std::move(problem));
  }
  const Cluster& cluster = site_.cluster;
  if (namespaces_ != nullptr && absl::IsPermissionDenied(namespaces_->status())) {
    problems.push_back({ProblemKind::kMissingPermission,
                        absl::StrCat("cannot apply spec.namespaceSelector", cluster.Where(),
                                     ": forbidden; grant \"list\", \"watch\" on namespaces"),
                        cluster.name(), "namespaces"});
  }
  if (policy_ != nullptr && !policy_->status().ok()) {
    problems.push_back({ProblemKind::kPolicyUnavailable,
                        absl::StrCat("no admission policy", cluster.Where(), ": ",
                                     Printable(policy_->status().message())),
                        cluster.name()});
  }
  return problems;
}

RingClusterReport SiteRunner::MakeReport() const {
  RingClusterReport report{.cluster = site_.cluster.name(),
                           .drains_in_progress = static_cast<int64_t>(drains_.size()),
                           .drains_stuck = static_cast<int64_t>(drains_.stuck()),
                           .settled = sweeper_.clean() && assigner_.idle() && drains_.size() == 0};
  assigner_.AddTo(report);
  for (size_t index = 0; index < resources_.size(); ++index) {
    const Finder* finder = resources_[index].finder.get();
    Probe::Result result = resources_[index].probe->result().value_or(Probe::Result());
    if (finder == nullptr ? !result.not_served() : !finder->caught_up()) report.settled = false;
    report.watches.push_back(
        {.spec = site_.resource(index),
         .served = std::move(result.served),
         .watching = finder != nullptr && finder->watching(),
         .age = finder == nullptr ? absl::ZeroDuration() : site_.env.Now() - finder->last_heard(),
         .missing_verbs = std::move(result.missing_verbs)});
  }
  return report;
}

}  // namespace sharder
