// What a SiteRunner tells of itself: its problems, its queues and its watches.
#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sharder/assign/queue/listed_object.h"
#include "sharder/assign/site_runner.h"
#include "sharder/base/text.h"
#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

// The first thing that keeps a resource from being worked on. `finder` may be null.
std::optional<Problem> Diagnose(const Site& site, size_t resource, const Probe::Result& probed,
                                const Finder* finder, const std::string& user) {
  const std::string name = site.resources[resource].spec.name.ToString();
  const std::string what = site.resources[resource].Describe() + site.Where();
  const auto problem = [&](ProblemKind kind, const auto&... text) {
    return Problem{kind, Printable(absl::StrCat(text...)), site.cluster, name};
  };

  if (probed.not_served()) {
    return problem(ProblemKind::kResourceNotServed,
                   site.cluster.empty() ? "" : absl::StrCat("cluster ", Quoted(site.cluster), ": "),
                   probed.error.message());
  }
  if (const std::vector<std::string>& verbs = probed.missing_verbs; !verbs.empty()) {
    return problem(ProblemKind::kMissingPermission, "cannot ", absl::StrJoin(verbs, " or "), " ",
                   what, ": forbidden; grant \"", absl::StrJoin(verbs, "\", \""), "\" to ", user);
  }
  if (!probed.error.ok()) {
    return problem(ProblemKind::kClusterUnreachable, "cannot discover ", what, ": ",
                   probed.error.message());
  }
  if (finder == nullptr) return std::nullopt;
  if (const absl::Status error = finder->list_status().value_or(absl::OkStatus()); !error.ok()) {
    return problem(KindOfFailure(error), "cannot list ", what, ": ", error.message());
  }
  if (const absl::Status& error = finder->watch_status(); !error.ok()) {
    return problem(ProblemKind::kStaleWatch, "the watch of ", what,
                   " keeps failing, so new objects are labelled late: ", error.message());
  }
  return std::nullopt;
}

std::optional<Problem> DiagnoseNamespaces(const Site& site, const Reflector& namespaces) {
  const auto problem = [&](ProblemKind kind, const auto&... text) {
    return Problem{
        kind, Printable(absl::StrCat("cannot apply spec.namespaceSelector", site.Where(), text...)),
        site.cluster, "namespaces"};
  };
  const absl::Status list = namespaces.tried() ? namespaces.status() : absl::OkStatus();
  const absl::Status watch = namespaces.watch_status();
  if (absl::IsPermissionDenied(list)) {
    return problem(ProblemKind::kMissingPermission,
                   R"(: forbidden; grant "list", "watch" on namespaces)");
  }
  if (!list.ok()) return problem(KindOfFailure(list), ": cannot list namespaces: ", list.message());
  if (watch.ok()) return std::nullopt;
  return problem(ProblemKind::kStaleWatch,
                 " at once: the watch of namespaces keeps failing: ", watch.message());
}

QueueDepths DepthsOf(const WorkQueue& queue) {
  const auto queued = [&](auto... lanes) {
    return static_cast<int64_t>((queue.queued(lanes) + ...));
  };
  return {.fresh = queued(Lane::kNew, Lane::kBacklog, Lane::kBacklogChildren),
          .failover = queued(Lane::kFailoverChildren, Lane::kFailover),
          .drain = queued(Lane::kHandover, Lane::kDrain),
          .waiting = queued(Lane::kRetry) + static_cast<int64_t>(queue.shelved())};
}

}  // namespace

std::optional<Site> SiteRunner::NarrowerSite() const {
  const Site& site = context_.site();
  std::optional<Site> narrower;
  for (size_t index = 0; index < resources_.size(); ++index) {
    const std::optional<Probe::Result>& probed = resources_[index].probe->result();
    if (!probed) return std::nullopt;  // Or else all would start again for each resource.
    if (probed->missing_verbs.empty() || !site.CanSplit(index)) continue;
    narrower = narrower.value_or(site).SplitByNamespace(site.resources[index].spec.name);
  }
  return narrower;
}

bool SiteRunner::KnowsWhatToList() const {
  return (namespaces_ == nullptr || namespaces_->status().ok()) &&
         std::all_of(resources_.begin(), resources_.end(), [](const Resource& resource) {
           const std::optional<Probe::Result>& result = resource.probe->result();
           return result && (result->error.ok() || result->not_served());
         });
}

bool SiteRunner::assessed() const {
  if (namespaces_ != nullptr && !namespaces_->tried()) return false;
  return std::all_of(resources_.begin(), resources_.end(), [](const Resource& resource) {
    return resource.probe->result() &&
           (resource.finder == nullptr || resource.finder->list_status().has_value());
  });
}

std::vector<Problem> SiteRunner::Problems(const std::string& user) const {
  const Site& site = context_.site();
  std::vector<Problem> problems = assigner_.Problems();
  for (size_t index = 0; index < resources_.size(); ++index) {
    const std::optional<Probe::Result>& probed = resources_[index].probe->result();
    if (!probed) continue;
    auto problem = Diagnose(site, index, *probed, resources_[index].finder.get(), user);
    if (const absl::Status error = sweeper_.StatusOf(index); !problem && !error.ok()) {
      const SiteResource& resource = site.resources[index];
      problem = {KindOfFailure(error),
                 Printable(absl::StrCat("cannot list ", resource.Describe(), site.Where(),
                                        " to rebalance them: ", error.message())),
                 site.cluster, resource.spec.name.ToString()};
    }
    if (!problem) continue;
    // The objects are not the problem while the permission is.
    if (problem->kind == ProblemKind::kMissingPermission) {
      std::erase_if(problems,
                    [](const Problem& p) { return p.kind == ProblemKind::kPatchRejected; });
    }
    problems.push_back(*std::move(problem));
  }
  if (namespaces_ != nullptr) {
    if (auto problem = DiagnoseNamespaces(site, *namespaces_))
      problems.push_back(*std::move(problem));
  }
  return problems;
}

void SiteRunner::AddHints(std::vector<Problem>& hints) const {
  const RingView& ring = context_.ring();
  for (const Resource& resource : resources_) {
    if (resource.finder == nullptr) continue;
    for (const auto& [id, hint] : resource.finder->hints()) AddExample(hint, hints);
  }
  for (const auto& [id, pin] : assigner_.families().pins()) {
    if (ring.Find(pin.to) != nullptr) continue;
    if (HasEnoughExamples(ProblemKind::kUnknownPin, hints)) return;
    ObjectMeta object = UnreadObject(ring, id, pin.shard);
    object.labels.emplace_back(ring.keys().pin, pin.to);
    if (auto hint = HintAboutObject(context_.site(), id.resource, object)) hints.push_back(*hint);
  }
}

bool SiteRunner::AddSelection(Selection& selection) const {
  for (const size_t index : context_.site().Served()) {
    if (!context_.site().IsMain(index)) continue;
    const SelectionWatch* watch = resources_[index].selection.get();
    if (watch == nullptr || watch->selection() == nullptr) return false;
    selection.Add(*watch->selection());
  }
  return true;
}

void SiteRunner::AddCounts(std::map<GroupResource, ShardCounts>& counts,
                           std::set<GroupResource>& uncounted) const {
  for (size_t index = 0; index < resources_.size(); ++index) {
    const GroupResource& name = context_.site().resources[index].spec.name;
    const ShardCounter* counter = sweeper_.CounterOf(index);
    if (counter != nullptr && counter->counts() != nullptr) {
      ShardCounts& sums = counts[name];
      for (const auto& [shard, count] : *counter->counts()) sums[shard] += count;
      continue;
    }
    // What cannot be listed must not hide the counts of the other clusters.
    const std::optional<Probe::Result>& probed = resources_[index].probe->result();
    if (!probed || (probed->error.ok() && sweeper_.StatusOf(index).ok())) uncounted.insert(name);
  }
}

RingClusterReport SiteRunner::MakeReport() const {
  const Site& site = context_.site();
  const WorkQueue& queue = assigner_.queue();
  const Drains& drains = assigner_.drains();
  const bool only_new_objects =
      queue.items().size() == queue.load(Lane::kNew) + queue.count(ItemState::kLeftAlone);
  RingClusterReport report{.cluster = site.cluster,
                           .queues = DepthsOf(queue),
                           .drains_in_progress = static_cast<int64_t>(drains.size()),
                           .drains_stuck = static_cast<int64_t>(drains.stuck()),
                           .settled = sweeper_.clean() && only_new_objects && drains.size() == 0 &&
                                      !assigner_.families().moving()};
  for (const auto& [id, item] : queue.items()) {
    if (!site.ring().IsAvailable(ShardOf(site.ring(), item.object()))) ++report.without_live_shard;
  }
  for (size_t index = 0; index < resources_.size(); ++index) {
    const Finder* finder = resources_[index].finder.get();
    Probe::Result probed = resources_[index].probe->result().value_or(Probe::Result());
    if (finder == nullptr ? !probed.not_served() : !finder->caught_up()) report.settled = false;
    const ChildSearch* search = resources_[index].search.get();
    if (search != nullptr && !search->idle()) report.settled = false;
    report.watches.push_back({.spec = site.resources[index].spec,
                              .ns = site.resources[index].ns,
                              .served = std::move(probed.served),
                              .watching = finder != nullptr && finder->watching(),
                              .age = finder == nullptr ? absl::ZeroDuration()
                                                       : context_.env.Now() - finder->last_heard(),
                              .missing_verbs = std::move(probed.missing_verbs)});
  }
  return report;
}

}  // namespace sharder
