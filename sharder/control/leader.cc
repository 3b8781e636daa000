#include "sharder/control/leader.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/match.h"

namespace sharder {
namespace {

// Clusters come in bursts, and each look at the fleet costs every ring a pass over all of it.
constexpr absl::Duration kFleetDebounce = absl::Milliseconds(20);
constexpr absl::Duration kFleetDebouncePerCluster = absl::Microseconds(200);
constexpr absl::Duration kFleetSyncPoll = absl::Milliseconds(250);

ClusterReport ReportOn(const Cluster& cluster) {
  return {.name = cluster.name(),
          .server = cluster.spec.config.endpoint.url,
          .source = cluster.spec.source,
          .labels = cluster.spec.labels,
          .credential_expiry = cluster.client->credential_expiry(),
          .plugin_failure = cluster.client->credentials().DescribePluginFailure(),
          .notes = cluster.spec.notes};
}

// A cluster is as reachable as the rings have found it.
void AddReachability(const RingReport& ring, std::map<std::string, ClusterReport>& clusters) {
  for (const RingClusterReport& site : ring.clusters) {
    const auto cluster = clusters.find(site.cluster);
    if (cluster == clusters.end() || cluster->second.reachable) continue;
    if (std::any_of(site.watches.begin(), site.watches.end(),
                    [](const WatchReport& watch) { return watch.served.has_value(); })) {
      cluster->second.reachable = true;
    }
  }
  for (const Problem& problem : ring.problems) {
    const auto cluster = problem.cluster ? clusters.find(*problem.cluster) : clusters.end();
    if (cluster == clusters.end()) continue;
    if (problem.kind == ProblemKind::kClusterUnreachable) {
      cluster->second.reachable = false;
      cluster->second.error = problem.message;
    } else if (!cluster->second.reachable) {
      cluster->second.reachable = true;
    }
  }
}

}  // namespace

Leader::Leader(Env& env, const SharderOptions& options, std::function<bool()> may_write,
               std::function<void(const WriteEvent&)> on_write)
    : env_(env),
      may_write_(std::move(may_write)),
      control_(Connect(options.control_cluster)),
      leases_(Connect(options.control_cluster)),
      events_(EventRecorder::Create(*control_, options.identity)),
      identities_(env, options.sync_period, [this] { OnFleetChanged(); }),
      stray_leases_(*control_, *events_, [this] { RefreshRings(); }),
      context_{.env = env,
               .options = options,
               .leases = *leases_,
               .events = *events_,
               .identities = identities_,
               .stray_leases = stray_leases_,
               .control =
                   std::make_shared<Cluster>(ClusterSpec{.config = options.control_cluster,
                                                         .source = "the sharder's own kubeconfig"},
                                             control_, options),
               .fleet_synced = !options.fleet.enabled(),
               .retire_policy =
                   [this](std::shared_ptr<Cluster> cluster, std::unique_ptr<PolicyKeeper> keeper) {
                     RetirePolicy(std::move(cluster), std::move(keeper));
                   },
               .on_write = std::move(on_write)},
      fleet_changed_(env, [this] {
        context_.fleet_synced = fleet_->synced();
        if (!context_.fleet_synced) fleet_changed_.RingAfter(kFleetSyncPoll);
        RefreshRings();
      }) {
  WatchRings();
  WatchWebhooks();
  if (!options.fleet.enabled()) return;
  Track(*context_.control);
  FleetConfig fleet = options.fleet;
  fleet.relist_period = options.sync_period;
  fleet_ = NewFleet(fleet, *control_, *events_,
                    {.on_update = [this](const ClusterSpec& spec) { OnClusterUpdated(spec); },
                     .on_remove = [this](const std::string& name) { OnClusterRemoved(name); }});
  fleet_changed_.RingAfter(kFleetSyncPoll);
}

bool Leader::reached() const {
  return ring_watch_->synced() || absl::IsNotFound(ring_watch_->status());
}

void Leader::AddTo(Report& report) const {
  report.synced = ring_watch_->synced();
  std::map<std::string, ClusterReport> clusters = {{"", ReportOn(*context_.control)}};
  clusters[""].reachable = ring_watch_->status().ok() || HttpCodeOf(ring_watch_->status()) != 0;
  for (const auto& [name, cluster] : context_.provided) clusters[name] = ReportOn(*cluster);
  for (const auto& [name, ring] : rings_) {
    report.rings.push_back(ring->MakeReport());
    AddReachability(report.rings.back(), clusters);
  }
  for (auto& [name, cluster] : clusters) report.clusters.push_back(std::move(cluster));

  if (std::optional<Problem> problem = RingsProblem())
    report.problems.push_back(*std::move(problem));
  report.hints = stray_leases_.Hints("");
  if (fleet_ == nullptr) return;
  for (std::string& message : fleet_->problems()) {
    report.problems.push_back({ProblemKind::kInvalidCluster, std::move(message)});
  }
}

const RingRunner* Leader::Find(absl::string_view ring) const {
  const auto found = rings_.find(std::string(ring));
  return found == rings_.end() ? nullptr : found->second.get();
}

std::shared_ptr<ApiClient> Leader::Connect(const RestConfig& config) const {
  std::shared_ptr<ApiClient> client = ApiClient::Create(env_, config);
  client->SetWriteGate(may_write_);
  return client;
}

void Leader::WatchRings() {
  const auto on_remove = [this](const std::string& /*ns*/, const std::string& name) {
    if (const auto ring = rings_.extract(name)) ring.mapped()->Retire();
    NoteRings();
  };
  const auto on_update = [this, on_remove](const Object& object) {
    const ObjectMeta& meta = object.meta;
    if (const RingRunner* ring = Find(meta.name); ring != nullptr && ring->uid() != meta.uid) {
      on_remove("", meta.name);
    }
    std::unique_ptr<RingRunner>& ring = rings_[meta.name];
    if (ring == nullptr) {
      ring = std::make_unique<RingRunner>(context_, meta.name, meta.uid,
                                          [this] { ring_watch_->Relist(); });
      NoteRings();
    }
    ring->Update(object.whole);
  };
  const auto on_status = [this, on_remove] {
    if (const std::optional<Problem> problem = RingsProblem()) {
      env_.log().Warning("Waiting for the ControllerRings", {{"error", problem->message}});
    }
    // The rings have gone with their CRD.
    while (absl::IsNotFound(ring_watch_->status()) && !rings_.empty()) {
      on_remove("", std::string(rings_.begin()->first));
    }
    NoteRings();
  };
  ring_watch_ = Reflector::Start(*control_, {.resource = RingResource(), .whole_objects = true},
                                 {on_update, on_remove, on_status});
  ring_watch_->RelistEvery(context_.options.sync_period);
}

void Leader::NoteRings() {
  if (!ring_watch_->synced()) return;
  std::vector<std::string> names;
  names.reserve(rings_.size());
  for (const auto& [name, ring] : rings_) names.push_back(name);
  stray_leases_.SetRings(std::move(names));
}

void Leader::WatchWebhooks() {
  const ApiResource webhooks{"admissionregistration.k8s.io", "v1", "mutatingwebhookconfigurations",
                             "MutatingWebhookConfiguration", false};
  std::set<std::string>& names = context_.webhook_configurations;
  const auto on_update = [this, &names](const Object& object) {
    const std::string& name = object.meta.name;
    if (absl::StartsWith(name, "controllerring-") && names.insert(name).second) RefreshRings();
  };
  const auto on_remove = [this, &names](const std::string& /*ns*/, const std::string& name) {
    if (names.erase(name) > 0) RefreshRings();
  };
  const auto on_status = [this] {
    if (!absl::IsPermissionDenied(webhook_watch_->status())) return;
    env_.log().Warning("Cannot look for leftover webhooks", {{"error", webhook_watch_->status()}});
  };
  webhook_watch_ =
      Reflector::Start(*control_, {.resource = webhooks}, {on_update, on_remove, on_status});
}

void Leader::Track(Cluster& cluster) {
  identities_.Update(cluster.spec, cluster.client);
  cluster.on_reached = [this, name = cluster.name()] { identities_.NoteReached(name); };
}

void Leader::OnClusterUpdated(const ClusterSpec& spec) {
  std::shared_ptr<Cluster>& cluster = context_.provided[spec.name];
  if (cluster != nullptr && cluster->spec.config == spec.config) {
    cluster->spec = spec;
  } else {
    env_.log().Info(cluster == nullptr ? "A cluster joined" : "A cluster has new credentials",
                    {{"cluster", spec.name}, {"source", spec.source}});
    RestConfig config = spec.config;
    config.endpoint.of_fleet = true;
    cluster = std::make_shared<Cluster>(spec, Connect(config), context_.options);
    Track(*cluster);
  }
  OnFleetChanged();
}

void Leader::OnClusterRemoved(const std::string& name) {
  env_.log().Info("A cluster left; its objects keep their labels", {{"cluster", name}});
  context_.provided.erase(name);
  identities_.Remove(name);
  OnFleetChanged();
}

void Leader::OnFleetChanged() {
  fleet_changed_.RingWithin(kFleetDebounce +
                            kFleetDebouncePerCluster * std::ssize(context_.provided));
}

void Leader::RefreshRings() {
  for (auto& [name, ring] : rings_) ring->Refresh();
}

void Leader::RetirePolicy(std::shared_ptr<Cluster> cluster, std::unique_ptr<PolicyKeeper> keeper) {
  const auto entry = retiring_.insert(retiring_.end(), {std::move(cluster), std::move(keeper)});
  entry->keeper->Remove([this, entry] { retiring_.erase(entry); });
}

std::optional<Problem> Leader::RingsProblem() const {
  const absl::Status status = ring_watch_->status();
  if (status.ok()) return std::nullopt;
  if (absl::IsNotFound(status)) {
    return Problem{ProblemKind::kResourceNotServed,
                   "the ControllerRing CRD is not installed; run: kubectl apply -k config/crd"};
  }
  return Problem{KindOfFailure(status), absl::StrCat("cannot list and watch ControllerRings: ",
                                                     Printable(status.message()))};
}

}  // namespace sharder
