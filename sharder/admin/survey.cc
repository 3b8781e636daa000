#include "sharder/admin/survey.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "sharder/admin/family_table.h"
#include "sharder/base/alarm.h"
#include "sharder/base/text.h"
#include "sharder/kube/pager.h"
#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

// Bounds the pages in memory. A cluster that has been silent for kLaneTime gives up its lane and
// goes on beside the others, so that hung clusters cannot fill the lanes.
constexpr int kLanes = 16;
constexpr absl::Duration kLaneTime = absl::Milliseconds(500);

// The main objects of one cluster, as far as their children depend on them. Owners that are alike
// in this share one entry.
class OwnerIndex {
 public:
  struct Owner {
    ObjectMeta example;
    Outcome outcome;
  };

  void Add(const RingView& view, const SurveyedObject& main) {
    Likeness likeness(main.resource, main.decision.from, PinOf(view, main.object),
                      main.outcome.shard, main.decision.reason, IsDraining(view, main.object));
    auto entry = alike_.find(likeness);
    if (entry == alike_.end()) {
      entry = alike_.emplace(std::move(likeness), Owner{main.object, main.outcome}).first;
    }
    by_uid_[Fingerprint(main.object.uid)] = &entry->second;
  }

  // Its example stands in for the child's very owner, until the next call.
  const Owner* Find(const ObjectMeta& child) {
    if (!child.controller) return nullptr;
    const auto entry = by_uid_.find(Fingerprint(child.controller->uid));
    if (entry == by_uid_.end()) return nullptr;
    entry->second->example.uid = child.controller->uid;
    return entry->second;
  }

 private:
  using Likeness = std::tuple<size_t, std::string, std::string, std::string, Reason, bool>;

  std::map<Likeness, Owner> alike_;
  absl::flat_hash_map<size_t, Owner*> by_uid_;
};

// Reads one cluster's resources one after another, the main ones first.
class ClusterWalk {
 public:
  ClusterWalk(const Backend& backend, const SurveyRequest& request, const ConnectedSite& cluster,
              std::vector<Gap>& gaps, std::function<void()> on_done)
      : backend_(backend),
        request_(request),
        site_(*cluster.site),
        client_(*cluster.client),
        resources_(site_.Served()),
        gaps_(gaps),
        on_done_(std::move(on_done)),
        families_(site_, request.on_object),
        flush_(backend.env, [this] { Flush(); }),
        timeout_(backend.env, [this] {
          GiveUp(absl::StrCat("no answer for ", absl::FormatDuration(kClusterTimeout)));
        }) {
    ListNextResource();
  }

  bool done() const { return done_; }
  Instant last_heard() const { return last_heard_; }

  void GiveUp(std::string error) {
    gaps_.push_back({.cluster = site_.cluster, .error = std::move(error)});
    Finish();
  }

 private:
  void ListNextResource() {
    if (next_ == resources_.size()) return Flush();
    const size_t resource = resources_[next_++];
    Heard();
    pager_ = Pager::Start(
        client_,
        {.resource = site_.api(resource),
         .ns = site_.resources[resource].ns,
         .whole_objects = request_.view->handover().reviews_writes()},
        [this, resource](const absl::StatusOr<Page>& page) { OnPage(resource, page); });
  }

  void OnPage(size_t resource, const absl::StatusOr<Page>& page) {
    if (!page.ok()) {
      std::string error(page.status().message());
      if (HttpCodeOf(page.status()) == 0) return GiveUp(std::move(error));
      gaps_.push_back({site_.cluster, site_.api(resource).name().ToString(), std::move(error)});
      return ListNextResource();
    }
    for (const Object& object : page->objects) Visit(resource, object);
    if (page->last) return ListNextResource();
    Heard();
    pager_->Next();
  }

  void Visit(size_t resource, const Object& object) {
    const RingView& view = site_.ring();
    if (request_.on_listed) request_.on_listed(site_, resource, object.meta);
    if (view.spec().moves_whole_families()) return families_.Add(resource, object.meta);
    const bool main = site_.IsMain(resource);
    const OwnerIndex::Owner* owner =
        !main && site_.OwnerOf(object.meta) ? owners_.Find(object.meta) : nullptr;

    SurveyedObject surveyed{site_, resource, object.meta,
                            DecideAsDaemon(backend_, site_, resource, object.meta, object.whole,
                                           owner != nullptr ? &owner->example : nullptr)};
    surveyed.outcome = owner != nullptr && !IsUnmanaged(surveyed.decision)
                           ? owner->outcome
                           : OutcomeOf(site_, resource, object.meta, surveyed.decision);
    if (main && !site_.IsMain(resources_.back())) owners_.Add(view, surveyed);
    request_.on_object(surveyed);
  }

  void Flush() {
    if (families_.Flush()) return Finish();
    Heard();
    flush_.RingSoon();
  }

  void Heard() {
    last_heard_ = backend_.env.Now();
    timeout_.RingAfter(kClusterTimeout);
  }

  void Finish() {
    done_ = true;
    pager_.reset();
    flush_.Cancel();
    timeout_.Cancel();
    on_done_();
  }

  const Backend& backend_;
  const SurveyRequest& request_;
  const Site& site_;
  ApiClient& client_;
  const std::vector<size_t> resources_;
  std::vector<Gap>& gaps_;
  std::function<void()> on_done_;  // Does not destroy the walk.
  OwnerIndex owners_;
  FamilyTable families_;  // In place of `owners_`, in a ring that moves whole families.
  size_t next_ = 0;
  bool done_ = false;
  Instant last_heard_;
  Alarm flush_;
  Alarm timeout_;
  std::unique_ptr<Pager> pager_;
};

class FleetWalk : public Operation {
 public:
  FleetWalk(const Backend& backend, SurveyRequest request, std::vector<ConnectedSite> sites,
            std::vector<Gap> gaps, std::function<void(std::vector<Gap>)> done)
      : backend_(backend),
        request_(std::move(request)),
        sites_(std::move(sites)),
        gaps_(std::move(gaps)),
        done_(std::move(done)),
        step_(backend.env, [this] { Step(); }) {
    step_.RingSoon();
  }

 private:
  void Step() {
    const Instant now = backend_.env.Now();
    if (now >= request_.deadline) GiveUp();
    std::erase_if(walks_, [](const auto& walk) { return walk->done(); });
    if (walks_.empty() && next_ == sites_.size()) return Finish();

    step_.RingBy(request_.deadline);
    auto busy = std::count_if(walks_.begin(), walks_.end(), [now](const auto& walk) {
      return now - walk->last_heard() < kLaneTime;
    });
    for (; busy < kLanes && next_ < sites_.size(); ++busy) {
      walks_.push_back(std::make_unique<ClusterWalk>(backend_, request_, sites_[next_++], gaps_,
                                                     [this] { step_.RingSoon(); }));
    }
    if (next_ < sites_.size()) step_.RingWithin(kLaneTime);
  }

  void GiveUp() {
    const std::string error = "not read within the call's time-out";
    for (const auto& walk : walks_) {
      if (!walk->done()) walk->GiveUp(error);
    }
    while (next_ < sites_.size()) gaps_.push_back({sites_[next_++].site->cluster, "", error});
  }

  void Finish() {
    step_.Cancel();
    std::stable_sort(gaps_.begin(), gaps_.end(),
                     [](const Gap& a, const Gap& b) { return a.cluster < b.cluster; });
    std::exchange(done_, nullptr)(std::move(gaps_));
  }

  const Backend& backend_;
  const SurveyRequest request_;
  const std::vector<ConnectedSite> sites_;
  std::vector<Gap> gaps_;
  std::function<void(std::vector<Gap>)> done_;
  size_t next_ = 0;
  Alarm step_;
  std::vector<std::unique_ptr<ClusterWalk>> walks_;
};

}  // namespace

Handle Survey(const Backend& backend, const Report& report, const RingReport& ring,
              SurveyRequest request, std::function<void(std::vector<Gap>)> done) {
  // Every cluster of the ring is a gap until a site turns up for it.
  std::map<std::string, std::string> unread;
  for (const RingClusterReport& cluster : ring.clusters) {
    if (request.cluster && *request.cluster != cluster.cluster) continue;
    unread[cluster.cluster] = "the sharder has not finished connecting to it";
  }
  std::set<std::string> unreachable;
  for (const ClusterReport& cluster : report.clusters) {
    if (cluster.reachable.value_or(true) || !unread.contains(cluster.name)) continue;
    unreachable.insert(cluster.name);
    unread[cluster.name] = cluster.error;
  }
  std::set<std::string> lacks_resources;
  for (const Problem& problem : ring.problems) {
    if (problem.kind == ProblemKind::kResourceNotServed) {
      lacks_resources.insert(problem.cluster.value_or(""));
    }
  }

  std::vector<ConnectedSite> sites = SitesWith(backend, request.view);
  std::erase_if(sites, [&](const ConnectedSite& cluster) {
    return !unread.contains(cluster.site->cluster) || unreachable.contains(cluster.site->cluster);
  });
  for (const auto& [site, client] : sites) {
    const bool discovered = site->Served().size() == site->resources.size();
    if (discovered || lacks_resources.contains(site->cluster)) unread.erase(site->cluster);
  }
  std::vector<Gap> gaps;
  gaps.reserve(unread.size());
  for (const auto& [cluster, error] : unread) gaps.push_back({cluster, "", error});
  return std::make_unique<FleetWalk>(backend, std::move(request), std::move(sites), std::move(gaps),
                                     std::move(done));
}

Decision DecideAsDaemon(const Backend& backend, const Site& site, size_t resource,
                        const ObjectMeta& object, JsonView whole, const ObjectMeta* owner) {
  const Decision decision = site.Decide(resource, object, owner);
  if (decision.review != ReviewState::kPending) return decision;
  return site.Review(decision, whole,
                     backend.sharder.MayBeRunning(site.ring().spec().name, decision.from));
}

bool IsUnmanaged(const Decision& decision) {
  // Flux's main instance is left to finish deleting an object.
  if (decision.reason == Reason::kTerminating) return decision.from.empty();
  if (decision.reason == Reason::kForeignLabel) return decision.holder_running;
  return !decision.in_ring();
}

}  // namespace sharder
