#include "sharder/ctl/snapshot.h"

#include <list>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "sharder/admin/fresh_read.h"
#include "sharder/base/text.h"
#include "sharder/ctl/reported.h"
#include "sharder/kube/discovery.h"
#include "sharder/membership/lease_view.h"
#include "sharder/protocol/flux.h"
#include "sharder/protocol/labels.h"
#include "sharder/protocol/permissions.h"
#include "sharder/status/hints.h"

namespace sharder {
namespace {

// Stands for all workload clusters. Like "(control)", it is no likely name of one.
constexpr char kFleetName[] = "(fleet)";

// For a user who may not list all Leases, there are no such hints.
void AddHintsAboutLeases(KubeClient& kube, Report& report) {
  std::vector<std::string> names;
  names.reserve(report.rings.size());
  for (const RingReport& ring : report.rings) names.push_back(ring.name);
  absl::c_sort(names);
  const auto add = [&](const Object& lease) {
    std::optional<StrayLeaseHint> stray = HintAboutLease(lease.meta, names);
    if (!stray) return;
    const auto ring = absl::c_find_if(
        report.rings, [&](const RingReport& each) { return each.name == stray->nearest_ring; });
    AddFoundHint(std::move(stray->hint), ring == report.rings.end() ? report.hints : ring->hints);
  };
  kube.List({.resource = LeaseResource(), .label_selector = std::string(kRingLabel)}, add)
      .IgnoreError();
}

}  // namespace

struct Snapshot::StoredRing {
  RingReport report;
  absl::StatusOr<RingSpec> spec;
  RingStatus status;
};

class Snapshot::RingReader {
 public:
  RingReader(KubeClient& kube, const Installation& installation, const Leadership& leadership,
             Snapshot& snapshot, StoredRing& stored)
      : kube_(kube),
        options_(installation.options()),
        leadership_(leadership),
        snapshot_(snapshot),
        stored_(stored),
        ring_(stored.report) {}

  absl::Status Read() {
    if (!stored_.spec.ok()) {
      Add({ProblemKind::kInvalidRing, std::string(stored_.spec.status().message())});
      return absl::OkStatus();
    }
    if (absl::Status status = ReadShards(); !status.ok()) return status;
    if (SelectClusters()) {
      if (absl::Status status = ReadSite(); !status.ok()) return status;
    }
    AddWhatWasReported();
    return absl::OkStatus();
  }

 private:
  const RingSpec& spec() const { return *stored_.spec; }
  bool observed() const { return ring_.observed_generation == ring_.generation; }

  void Add(Problem problem) {
    problem.age = kUnknownAge;
    ring_.problems.push_back(std::move(problem));
  }

  // The leader times a Lease on its own clock, so its word counts before the shard's timestamp.
  Verdict JudgeByTimestamps(const Lease& lease, absl::Duration age) const {
    if (spec().flux) return JudgeFlux(lease, age, spec().failover_grace_period);
    const std::string* state = FindLabel(lease.meta.labels, kStateLabel);
    const bool vouched = leadership_.state == Leadership::State::kLed && IsHeldByShard(lease) &&
                         state != nullptr && *state == StateName(ShardState::kReady);
    return Judge(lease, vouched ? absl::ZeroDuration() : age, spec().failover_grace_period);
  }

  absl::Status ReadShards() {
    std::list<Lease> leases;
    std::vector<JudgedLease> judged;
    const auto add = [&](const Object& object) {
      const Lease& lease = leases.emplace_back(ParseLease(object.whole));
      judged.push_back({lease, JudgeByTimestamps(lease, AgeOfLease(object.whole, absl::Now()))});
    };
    absl::Status listed = kube_.List(LeaseQuery(spec()), add);
    if (absl::IsPermissionDenied(listed) && leases.empty()) {
      listed = absl::OkStatus();
      for (const Query& query : NarrowLeaseQueries(spec())) listed.Update(kube_.List(query, add));
    }
    if (!listed.ok()) return kube_.Failure("list the shards' Leases", listed);

    Roster roster = spec().flux ? FluxRoster(*spec().flux, judged) : NativeRoster(spec(), judged);
    if (spec().flux) snapshot_.flux_[ring_.name] = FluxInstances::Of(*spec().flux, judged);
    ring_.view = std::make_shared<const RingView>(spec(), std::move(roster.shards));
    for (Problem& problem : roster.problems) Add(std::move(problem));
    for (Problem& hint : HintsAboutRing(*ring_.view)) AddFoundHint(std::move(hint), ring_.hints);
    if (ring_.view->available().empty()) {
      Add({ProblemKind::kNoShardAvailable, "no shard is available; " + AdviceOnNoShard(spec())});
    }
    return absl::OkStatus();
  }

  // Returns whether the control cluster is one. The status shows a fleet that the settings hide.
  bool SelectClusters() {
    const int64_t selected = stored_.status.selected_clusters;
    const bool control = options_.ClusterSelectorOf(spec()).include_control_cluster &&
                         (spec().cluster_selector || selected <= 1);
    if (observed() ? selected > (control ? 1 : 0) : options_.fleet.enabled()) {
      snapshot_.in_fleet_.insert(ring_.name);
    }
    return control;
  }

  absl::Status ReadSite() {
    Site site = Site::Of(ring_.view, "");
    RingClusterReport& cluster = ring_.clusters.emplace_back();
    for (SiteResource& resource : site.resources) {
      const std::string name = resource.spec.name.ToString();
      const absl::StatusOr<ApiResource> served = kube_.Await<ApiResource>(
          [&](auto done) { return Discover(*kube_.api(), resource.spec.name, done); });
      WatchReport& watch =
          cluster.watches.emplace_back(WatchReport{.spec = resource.spec, .age = kUnknownAge});
      if (served.ok()) {
        resource.served = true;
        watch.served = resource.api = *served;
      } else if (absl::IsNotFound(served.status()) || absl::IsFailedPrecondition(served.status())) {
        Add({ProblemKind::kResourceNotServed, std::string(served.status().message()), "", name});
      } else {
        resource.undiscovered = true;
        Add({ProblemKind::kClusterUnreachable,
             absl::StrCat("cannot discover ", name, ": ", served.status().message()), "", name});
      }
    }
    if (NeedsNamespaceWatch(spec().namespace_selector)) {
      const auto names = std::make_shared<std::set<std::string>>();
      const absl::Status listed = kube_.List(
          {.resource = NamespaceResource(), .label_selector = spec().namespace_selector.ToString()},
          [&](const Object& ns) { names->insert(ns.meta.name); });
      if (!listed.ok()) return kube_.Failure("list the ring's namespaces", listed);
      site.namespaces = names;
    }
    snapshot_.sites_[ring_.name] = {std::make_shared<const Site>(Narrowed(site)), kube_.api()};
    return absl::OkStatus();
  }

  // Like the sharder, a user may have only a Role in each of the ring's namespaces.
  Site Narrowed(const Site& site) {
    Site narrowed = site;
    for (const size_t resource : site.Served()) {
      if (!site.CanSplit(resource)) continue;
      const auto page = kube_.Call(
          {.target = Query{site.api(resource)}.Target("limit=1"), .accept = Accept::kMetadataList});
      if (!absl::IsPermissionDenied(page.status())) continue;
      narrowed = narrowed.SplitByNamespace(site.api(resource).name());
    }
    return narrowed;
  }

  void AddWhatWasReported() {
    const RingStatus& status = stored_.status;
    if (observed()) {
      Append(ReportedProblems(kube_, ring_.uid, status, ring_.problems), ring_.problems);
    } else {
      Add({ProblemKind::kNotReady,
           absl::StrCat("no sharder has reported on the ring since it was ",
                        ring_.observed_generation == 0 ? "created" : "last changed")});
    }
    ring_.ready = absl::c_none_of(
        ring_.problems, [](const Problem& problem) { return BlocksReadiness(problem.kind); });
    ring_.policy_active = observed() && absl::c_any_of(status.conditions, [](const Condition& c) {
                            return c.type == "AdmissionPolicyActive" && c.status;
                          });
    // With no leader, nothing can act on an older view of the shards.
    ring_.settled = ring_.ready && (leadership_.state == Leadership::State::kNoLeader ||
                                    status.available_shards == std::ssize(ring_.view->available()));
  }

  KubeClient& kube_;
  const SharderOptions& options_;
  const Leadership& leadership_;
  Snapshot& snapshot_;
  const StoredRing& stored_;
  RingReport& ring_;
};

absl::StatusOr<Snapshot> Snapshot::Take(KubeClient& kube, const Installation& installation,
                                        const Leadership& leadership, const std::string& ring) {
  std::vector<StoredRing> rings;
  const absl::Status listed =
      kube.List({.resource = RingResource(), .whole_objects = true}, [&](const Object& object) {
        const RingStatus status = RingStatus::Parse(object.whole["status"]);
        rings.push_back(
            {{.name = object.meta.name,
              .uid = object.meta.uid,
              .generation = object.whole["metadata"]["generation"].integer().value_or(0),
              .observed_generation = status.observed_generation},
             ParseRing(object.whole, installation.options().default_namespace_selector),
             status});
      });
  if (absl::IsNotFound(listed)) {
    return absl::UnavailableError(
        absl::StrCat("the cluster at ", kube.server(), " has no ControllerRing CRD; install the ",
                     "sharder, or pick its control cluster with --context"));
  }
  if (!listed.ok()) return kube.Failure("list the rings", listed);

  Snapshot snapshot;
  Report& report = snapshot.report_;
  if (leadership.state == Leadership::State::kLed) report.identity = leadership.identity;
  report.leading = report.ready = report.synced = true;
  report.clusters.push_back({.reachable = true});
  if (leadership.state == Leadership::State::kNoLeader) {
    report.problems.push_back({.kind = ProblemKind::kNoLeader,
                               .message = absl::StrCat(leadership.summary, "; see: kubectl -n ",
                                                       installation.ns(), " get pods"),
                               .age = kUnknownAge});
  }
  for (StoredRing& stored : rings) {
    if (ring.empty() || ring == stored.report.name) {
      absl::Status read = RingReader(kube, installation, leadership, snapshot, stored).Read();
      if (!read.ok()) return read;
    }
    report.rings.push_back(std::move(stored.report));
  }
  AddHintsAboutLeases(kube, report);
  return snapshot;
}

void Snapshot::LeaveOutFleet(const std::string& why) {
  report_.clusters.push_back({.name = kFleetName, .reachable = false, .error = why});
  for (RingReport& ring : report_.rings) {
    if (!in_fleet_.contains(ring.name)) continue;
    RingClusterReport& fleet = ring.clusters.emplace_back(RingClusterReport{.cluster = kFleetName});
    for (const RingResourceSpec& resource : ring.view->spec().resources) {
      fleet.watches.push_back({.spec = resource, .age = kUnknownAge});
    }
  }
}

std::vector<ConnectedSite> Snapshot::Sites(absl::string_view ring) const {
  const auto site = sites_.find(std::string(ring));
  if (site == sites_.end()) return {};
  return {site->second};
}

// Only a Flux ring reviews its writes.
bool Snapshot::MayBeRunning(absl::string_view ring, absl::string_view shard) const {
  const auto instances = flux_.find(std::string(ring));
  const auto site = sites_.find(std::string(ring));
  return instances == flux_.end() || site == sites_.end() ||
         instances->second.MayBeRunning(*site->second.site->ring().spec().flux, std::string(shard));
}

}  // namespace sharder
