#include "sharder/control/ring_runner.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "sharder/assign/search.h"
#include "sharder/protocol/pruning.h"

namespace sharder {
namespace {

constexpr absl::Duration kStatusPatience = absl::Seconds(3);
constexpr absl::Duration kAssessDelay = absl::Milliseconds(50);
constexpr absl::Duration kAssessDelayPerCluster = absl::Milliseconds(1);
// Some problems end by nothing but the passing of time.
constexpr absl::Duration kReassessPeriod = absl::Seconds(30);
constexpr absl::Duration kPrunedRelistPeriod = absl::Seconds(15);

// The same for as long as a problem lasts, while the wording of an error may vary.
std::string IdentityOf(const Problem& problem) {
  const bool varies =
      problem.kind == ProblemKind::kClusterUnreachable ||
      problem.kind == ProblemKind::kStaleWatch || problem.kind == ProblemKind::kPatchRejected ||
      problem.kind == ProblemKind::kCannotFence || problem.kind == ProblemKind::kNothingSelected;
  return absl::StrCat(ProblemName(problem.kind), "\n", problem.cluster.value_or(""), "\n",
                      problem.resource, "\n", problem.object, "\n", varies ? "" : problem.message);
}

}  // namespace

RingRunner::RingRunner(LeaderContext& context, std::string name, std::string uid,
                       std::function<void()> relist)
    : context_(context),
      name_(std::move(name)),
      uid_(std::move(uid)),
      refresh_(context.env, [this] { RefreshView(); }),
      assess_(context.env, [this] { Assess(); }),
      relist_(context.env, std::move(relist)),
      status_(*context.control->client, name_, [this] { relist_.RingSoon(); }) {}

void RingRunner::Update(JsonView ring) {
  status_.SetObserved(RingStatus::Parse(ring["status"]));
  const int64_t generation = ring["metadata"]["generation"].integer().value_or(0);
  const bool edited = std::exchange(generation_, generation) != generation;
  if (edited) prunable_fields_.clear();
  NotePruning(ring);
  // Nobody has asked for a change, so the ring goes on as it was last seen whole.
  if (!pruning_.ok() && !edited && spec_.ok()) return;

  absl::StatusOr<RingSpec> spec = ParseRing(ring, context_.options.default_namespace_selector);
  if (!pruning_.ok()) spec = pruning_;
  if (!edited && spec == spec_) return;

  context_.env.log().Info("Applying a ring", {{"ring", name_}, {"generation", generation}});
  if (!spec.ok() || membership_ == nullptr || !membership_->Configure(*spec)) Stop();
  spec_ = std::move(spec);
  patience_ends_ = context_.env.Now() + kStatusPatience;
  if (spec_.ok() && membership_ == nullptr) StartMembership();
  Refresh();
}

void RingRunner::NotePruning(JsonView ring) {
  const absl::Status pruning = CheckNotPruned(ring, prunable_fields_);
  if (pruning.ok()) {
    prunable_fields_ = PrunableFields(ring);
    status_.RequireSpecFields(prunable_fields_);
  } else {
    status_.Withdraw();
    relist_.RingWithin(kPrunedRelistPeriod);
  }
  if (std::exchange(pruning_, pruning) == pruning) return;
  AssessSoon();
  if (pruning.ok()) return;
  context_.env.log().Warning("A ring has lost fields", {{"ring", name_}, {"error", pruning}});
}

void RingRunner::Retire() {
  context_.env.log().Info("A ring was deleted; its objects keep their labels", {{"ring", name_}});
  Stop();
  context_.env.metrics().ForgetRing(name_);
}

void RingRunner::StartMembership() {
  Membership::Callbacks callbacks{
      .on_change = [this] { Refresh(); },
      .on_fenced = [this] { sites_->Reconsider(); },
      .search = [this](const std::string& shard,
                       auto done) { return Search(shard, std::move(done)); },
      .on_outsiders_changed = [this] { sites_->Rescan(); }};
  membership_ = Membership::For(context_.leases, context_.lease_upkeep, context_.events, *spec_,
                                std::move(callbacks));
  sites_ = std::make_unique<RingSites>(context_, uid_, *membership_, [this] { AssessSoon(); });
}

Handle RingRunner::Search(const std::string& shard, std::function<void(ShardObjects)> done) const {
  if (!SeesAllResources()) {
    return context_.env.After(absl::ZeroDuration(),
                              [done = std::move(done)] { done(ShardObjects::kUnknown); });
  }
  std::vector<SearchArea> areas;
  for (ConnectedSite& site : Sites()) areas.push_back({.where = std::move(site)});
  for (const auto& [name, source] : sites_->sources()) areas.push_back(source.Area());
  return SearchShard(context_.env, std::move(areas), shard, std::move(done));
}

void RingRunner::Stop() {
  if (sites_ != nullptr) sites_->RetirePolicies();
  sites_.reset();
  view_.reset();
  membership_.reset();
}

void RingRunner::RefreshView() {
  AssessSoon();
  if (membership_ == nullptr || !membership_->synced()) return;
  if (view_ == nullptr || view_->spec() != *spec_ || view_->shards() != membership_->shards()) {
    auto view = std::make_shared<const RingView>(*spec_, membership_->shards(), view_.get());
    if (view_ == nullptr || &view->placement() != &view_->placement()) {
      context_.env.metrics().CountRingCalculation(name_);
    }
    LogShardChanges(*view);
    view_ = std::move(view);
  }
  sites_->Sync(view_);
}

void RingRunner::LogShardChanges(const RingView& next) const {
  for (const Shard& shard : next.shards()) {
    const Shard* before = view_ == nullptr ? nullptr : view_->Find(shard.name);
    if (before != nullptr && before->state == shard.state) continue;
    context_.env.log().Info(
        "A shard changed its state",
        {{"ring", name_}, {"shard", shard.name}, {"state", StateName(shard.state)}});
  }
}

RingFacts RingRunner::GatherFacts() const {
  RingFacts facts{.generation = generation_, .view = view_.get()};
  std::vector<Problem>& problems = facts.problems;
  if (const std::string webhook = "controllerring-" + name_;
      context_.webhook_configurations.contains(webhook)) {
    problems.push_back({ProblemKind::kLeftoverWebhook,
                        absl::StrCat("the webhook sharder's configuration is left over, and slows ",
                                     "every create; remove it with: kubectl delete ",
                                     "mutatingwebhookconfiguration ", webhook)});
  }
  if (!spec_.ok()) {
    problems.push_back({ProblemKind::kInvalidRing, std::string(spec_.status().message())});
    return facts;
  }
  if (!pruning_.ok()) {
    problems.push_back(
        {ProblemKind::kInvalidRing, absl::StrCat(pruning_.message(),
                                                 "; this sharder keeps to their last values "
                                                 "until it restarts or the ring is edited")});
  }
  Append(membership_->Problems(), problems);
  if (view_ == nullptr) return facts;

  if (view_->available().empty()) {
    problems.push_back({ProblemKind::kNoShardAvailable,
                        "no shard is available; " + membership_->HowToStartShard()});
  }
  const std::vector<const ClusterSite*> sites = sites_->clusters();
  facts.selected_clusters = std::ssize(sites);
  facts.policy_active = spec_->admission_policy && !sites.empty();
  for (const ClusterSite* site : sites) {
    Append(site->Problems(), problems);
    if (!site->runner().assessed()) facts.unassessed_clusters.push_back(site->cluster()->name());
    facts.policy_active = facts.policy_active && site->policy_active();
  }
  Append(sites_->twins().Problems(), problems);
  for (const auto& [name, source] : sites_->sources()) Append(source.Problems(), problems);
  if (sites.empty() && context_.fleet_synced && !sites_->catching_up()) {
    problems.push_back({ProblemKind::kNoClusterSelected,
                        "no cluster is selected; provide one that matches spec.clusterSelector, or "
                        "set spec.clusterSelector.includeControlCluster"});
  }
  return facts;
}

std::vector<Problem> RingRunner::GatherHints() const {
  std::vector<Problem> hints = context_.stray_leases.Hints(name_);
  if (view_ == nullptr) return hints;
  Append(HintsAboutRing(*view_), hints);
  sites_->AddHints(hints);
  return hints;
}

bool RingRunner::IsComplete(const RingFacts& facts) const {
  return !spec_.ok() || (view_ != nullptr && context_.fleet_synced && !sites_->catching_up() &&
                         facts.unassessed_clusters.empty());
}

// Whether it is known, of every selected cluster, which of the ring's resources it serves.
bool RingRunner::SeesAllResources() const {
  if (!IsComplete(GatherFacts())) return false;
  return absl::c_all_of(sites_->clusters(),
                        [](const ClusterSite* site) { return site->runner().KnowsWhatToList(); });
}

// An assessment looks at every cluster, so a larger fleet gets fewer of them.
void RingRunner::AssessSoon() {
  assess_.RingWithin(kAssessDelay + kAssessDelayPerCluster * std::ssize(context_.provided));
}

void RingRunner::Assess() {
  const Instant now = context_.env.Now();
  RingFacts facts = GatherFacts();
  // A new leader must not take back a ring's readiness just because it has not looked yet.
  if (!IsComplete(facts) && now < patience_ends_) return assess_.RingBy(patience_ends_);

  if (view_ != nullptr) sites_->WatchSelectionIfEmpty();
  RecordEvents(facts.problems, GatherHints());
  if (!facts.problems.empty()) assess_.RingWithin(kReassessPeriod);

  // Any write to the ring would erase the pruned fields for good.
  if (!pruning_.ok()) return;
  // With no answer from any cluster and nothing known to be wrong, there is nothing to say yet.
  const bool unheard = facts.selected_clusters == std::ssize(facts.unassessed_clusters);
  const bool blocked = std::any_of(facts.problems.begin(), facts.problems.end(),
                                   [](const Problem& p) { return BlocksReadiness(p.kind); });
  if (blocked || !unheard) status_.SetWanted(Summarize(facts));
}

void RingRunner::RecordEvents(const std::vector<Problem>& problems,
                              const std::vector<Problem>& hints) {
  const EventSubject ring{RingResource(), "", name_, uid_};
  std::map<std::string, Instant> known;
  const auto is_new = [&](const Problem& problem) {
    std::string identity = IdentityOf(problem);
    const auto before = known_problems_.find(identity);
    known[std::move(identity)] =
        before == known_problems_.end() ? context_.env.Now() : before->second;
    return before == known_problems_.end();
  };
  for (const Problem& problem : problems) {
    // A Lease has Events of its own.
    if (!is_new(problem) || (problem.kind == ProblemKind::kInvalidLease && !problem.object.empty()))
      continue;
    // Events about single objects must not use up the allowance for those about stalls.
    context_.events.Warn(ring, ProblemName(problem.kind), problem.message,
                         problem.stalled > 0 ? problem.resource : "");
  }
  for (const Problem& hint : hints) {
    if (is_new(hint)) context_.events.Note(ring, ProblemName(hint.kind), hint.message);
  }
  known_problems_ = std::move(known);
}

void RingRunner::SetAges(std::vector<Problem>& problems) const {
  for (Problem& problem : problems) {
    const auto known = known_problems_.find(IdentityOf(problem));
    if (known == known_problems_.end()) continue;
    problem.age = std::max(problem.age, context_.env.Now() - known->second);
  }
}

RingReport RingRunner::MakeReport() const {
  RingFacts facts = GatherFacts();
  RingReport report{.name = name_,
                    .uid = uid_,
                    .generation = generation_,
                    .observed_generation = status_.observed().observed_generation,
                    .view = view_,
                    .ready = view_ != nullptr && facts.selected_clusters > 0,
                    .policy_active = facts.policy_active,
                    .problems = std::move(facts.problems),
                    .hints = GatherHints()};
  for (const Problem& problem : report.problems) report.ready &= !BlocksReadiness(problem.kind);
  SetAges(report.problems);
  SetAges(report.hints);
  if (view_ == nullptr) return report;

  report.objects = sites_->CountObjects();
  const std::vector<Shard>& shards = view_->shards();
  report.settled =
      report.ready && !refresh_.pending() && !sites_->catching_up() &&
      !view_->available().empty() &&
      std::none_of(shards.begin(), shards.end(), [](const Shard& s) { return s.away; });
  for (const ClusterSite* site : sites_->clusters()) {
    report.clusters.push_back(site->runner().MakeReport());
    report.settled = report.settled && report.clusters.back().settled;
  }
  for (const auto& [name, source] : sites_->sources()) {
    report.settled = report.settled && source.runner().MakeReport().settled;
  }
  return report;
}

std::vector<ConnectedSite> RingRunner::Sites() const {
  std::vector<ConnectedSite> connected;
  if (sites_ == nullptr) return connected;
  for (const ClusterSite* site : sites_->clusters()) {
    Site copy = *site->runner().site();
    // A count must not see a namespace selected for its owners, and not for their children.
    if (copy.namespaces)
      copy.namespaces = std::make_shared<std::set<std::string>>(*copy.namespaces);
    connected.push_back({std::make_shared<Site>(std::move(copy)), site->cluster()->client});
  }
  return connected;
}

bool RingRunner::MayBeRunning(const std::string& shard) const {
  return membership_ == nullptr || membership_->MayBeRunning(shard);
}

}  // namespace sharder
