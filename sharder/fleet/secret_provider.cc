#include "sharder/fleet/secret_provider.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/alarm.h"
#include "sharder/base/text.h"
#include "sharder/fleet/cluster_secret.h"
#include "sharder/kube/config/identity.h"
#include "sharder/kube/reflector.h"

namespace sharder {
namespace {

// How long Secrets of one format wait for the first list of the others, where an older source for
// their name may turn up.
constexpr absl::Duration kWaitForOtherFormats = absl::Seconds(10);

class SecretProvider final : public ClusterProvider {
 public:
  SecretProvider(const FleetConfig& config, ApiClient& control, EventRecorder& events,
                 ClusterQueue& queue, ClusterRegistry& registry)
      : ns_(config.secrets_namespace),
        events_(events),
        queue_(queue),
        registry_(registry),
        first_lists_due_(control.env(), [this] { StartOffering(); }),
        reminder_(control.env(), [this] { Remind(); }) {
    Follow(control, SecretFormat::kMulticlusterRuntime);
    Follow(control, SecretFormat::kArgoCd);
    if (config.cluster_api) Follow(control, SecretFormat::kClusterApi);
    for (const auto& reflector : reflectors_) reflector->RelistEvery(config.relist_period);
  }

  bool synced() const override { return offering_ || !failure_.ok(); }

  std::vector<std::string> problems() const override {
    std::vector<std::string> problems;
    if (!failure_.ok()) {
      problems.push_back(absl::StrCat(
          "cannot read the Secrets in namespace ", Quoted(ns_), ": ", failure_.message(),
          absl::IsPermissionDenied(failure_) ? "; grant \"list\" and \"watch\" on them" : ""));
    }
    for (const auto& [id, entry] : entries_) {
      if (!entry.fault.empty()) problems.push_back(entry.fault);
    }
    return problems;
  }

 private:
  struct Entry {
    SecretRef secret;
    std::string resource_version;
    absl::Time created;
    // The latest content, while it waits to be let in.
    Labels labels;
    absl::StatusOr<SecretCluster> content;
    std::shared_ptr<const ClusterSpec> spec;  // Null if the Secret has never been usable.
    std::string fault;
  };

  static std::string SourceId(SecretFormat format, const std::string& name) {
    return absl::StrCat("secret/", name, " ", static_cast<int>(format));
  }

  void Follow(ApiClient& control, SecretFormat format) {
    reflectors_.push_back(Reflector::Start(
        control, SecretQuery(format, ns_),
        {.on_update = [this, format](const Object& secret) { Update(format, secret); },
         .on_remove = [this, format](const std::string& /*ns*/,
                                     const std::string& name) { Remove(SourceId(format, name)); },
         .on_status = [this, index = reflectors_.size()] { OnStatus(*reflectors_[index]); }}));
  }

  void OnStatus(const Reflector& changed) {
    const auto all = [this](auto test) {
      return std::all_of(reflectors_.begin(), reflectors_.end(), test);
    };
    if (!changed.status().ok()) failure_ = changed.status();
    if (all([](const auto& other) { return other->status().ok(); })) failure_ = absl::OkStatus();
    if (offering_ || !changed.synced()) return;
    first_lists_due_.RingWithin(kWaitForOtherFormats);
    if (all([](const auto& other) { return other->synced(); })) StartOffering();
  }

  void StartOffering() {
    first_lists_due_.Cancel();
    offering_ = true;
    for (const auto& [id, entry] : entries_) Enqueue(id, entry);
  }

  void Update(SecretFormat format, const Object& object) {
    const ObjectMeta& meta = object.meta;
    const std::string id = SourceId(format, meta.name);
    if (FormatOf(object.whole) != format) return Remove(id);
    if (entries_.contains(id) && entries_[id].secret.uid != meta.uid) Remove(id);
    const auto [found, added] = entries_.try_emplace(id);
    Entry& entry = found->second;
    if (added) {
      entry.secret = {meta.ns, meta.name, meta.uid};
      entry.created = CreationTime(object.whole).value_or(absl::InfiniteFuture());
    }
    if (std::exchange(entry.resource_version, meta.resource_version) == meta.resource_version)
      return;
    entry.labels = meta.labels;
    entry.content = ParseClusterSecret(format, object.whole);
    if (offering_) Enqueue(id, entry);
  }

  void Enqueue(const std::string& id, const Entry& entry) {
    queue_.Add({entry.created, id}, [this, id] { Admit(id); });
  }

  void Admit(const std::string& id) {
    Entry& entry = entries_.at(id);
    auto cluster = std::exchange(entry.content, absl::StatusOr<SecretCluster>());
    if (cluster.ok() && (entry.spec == nullptr || entry.spec->config != cluster->config)) {
      if (auto status = CheckInlineCredentials(cluster->config); !status.ok()) cluster = status;
    }
    const std::string source = "Secret " + Printable(QualifiedName(ns_, entry.secret.name));
    entry.fault.clear();
    if (!cluster.ok()) {
      entry.fault =
          absl::StrCat(source, ": ", cluster.status().message(),
                       entry.spec == nullptr ? "" : " (its last good content stays in use)");
      Warn(entry);
      if (entry.spec == nullptr) return;
      cluster = SecretCluster{entry.spec->name, entry.spec->config};
    }
    entry.spec = std::make_shared<ClusterSpec>(
        ClusterSpec{.name = cluster->name,
                    .labels = ClusterLabels(cluster->name, std::move(entry.labels)),
                    .config = std::move(cluster->config),
                    .source = source,
                    .secret = entry.secret,
                    .since = entry.created});
    registry_.Offer(id, entry.spec);
  }

  void Remove(const std::string& id) {
    const auto removed = entries_.extract(id);
    if (removed.empty()) return;
    queue_.Cancel({removed.mapped().created, id});
    registry_.Withdraw(id);
  }

  void Warn(const Entry& entry) {
    events_.Warn(SubjectOf(entry.secret), "InvalidClusterSecret", entry.fault);
    reminder_.RingWithin(kEventReminderPeriod);
  }

  void Remind() {
    for (const auto& [id, entry] : entries_) {
      if (!entry.fault.empty()) Warn(entry);
    }
  }

  const std::string ns_;
  EventRecorder& events_;
  ClusterQueue& queue_;
  ClusterRegistry& registry_;
  std::map<std::string, Entry> entries_;  // By source.
  absl::Status failure_;
  bool offering_ = false;
  Alarm first_lists_due_;
  Alarm reminder_;
  std::vector<std::unique_ptr<Reflector>> reflectors_;
};

}  // namespace

std::unique_ptr<ClusterProvider> NewSecretProvider(const FleetConfig& config, ApiClient& control,
                                                   EventRecorder& events, ClusterQueue& queue,
                                                   ClusterRegistry& registry) {
  return std::make_unique<SecretProvider>(config, control, events, queue, registry);
}

EventSubject SubjectOf(const SecretRef& secret) {
  return {SecretResource(), secret.ns, secret.name, secret.uid};
}

}  // namespace sharder
