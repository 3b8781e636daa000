#include "sharder/fleet/secret_provider.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/alarm.h"
#include "sharder/base/text.h"
#include "sharder/fleet/cluster_secret.h"
#include "sharder/kube/reflector.h"

namespace sharder {
namespace {

// How long Secrets of one form wait for the first list of the others, where an older source for
// their name may turn up.
constexpr absl::Duration kWaitForOtherForms = absl::Seconds(10);

absl::Time CreationTime(JsonView object) {
  absl::Time time;
  const absl::string_view text = object["metadata"]["creationTimestamp"].view();
  return absl::ParseTime(absl::RFC3339_full, text, &time, nullptr) ? time : absl::InfiniteFuture();
}

class SecretProvider final : public ClusterProvider {
 public:
  SecretProvider(const FleetConfig& config, ApiClient& control, EventRecorder& events,
                 Roster& roster)
      : ns_(config.secrets_namespace),
        events_(events),
        roster_(roster),
        patience_(control.env(), [this] { StartOffering(); }),
        reminder_(control.env(), [this] { Remind(); }) {
    Follow(control, SecretForm::kMulticlusterRuntime);
    Follow(control, SecretForm::kArgoCd);
    if (config.cluster_api) Follow(control, SecretForm::kClusterApi);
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
    Roster::Claim claim;  // With no spec if the Secret has never been usable.
    std::string fault;
  };

  static std::string SourceId(SecretForm form, const std::string& name) {
    return absl::StrCat("secret/", name, " ", static_cast<int>(form));
  }

  void Follow(ApiClient& control, SecretForm form) {
    reflectors_.push_back(Reflector::Start(
        control, SecretQuery(form, ns_),
        {.on_update = [this, form](const Object& secret) { Update(form, secret); },
         .on_remove = [this, form](const std::string& /*ns*/,
                                   const std::string& name) { Remove(SourceId(form, name)); },
         .on_status = [this, index = reflectors_.size()] { OnStatus(*reflectors_[index]); }}));
  }

  void OnStatus(const Reflector& changed) {
    const auto all = [this](auto test) {
      return std::all_of(reflectors_.begin(), reflectors_.end(), test);
    };
    if (!changed.status().ok()) failure_ = changed.status();
    if (all([](const auto& other) { return other->status().ok(); })) failure_ = absl::OkStatus();
    if (offering_ || !changed.synced()) return;
    patience_.RingWithin(kWaitForOtherForms);
    if (all([](const auto& other) { return other->synced(); })) StartOffering();
  }

  void StartOffering() {
    patience_.Cancel();
    for (const auto& [id, entry] : entries_) {
      if (entry.claim.spec != nullptr) roster_.Offer(id, entry.claim);
    }
    roster_.Publish();
    offering_ = true;
  }

  void Update(SecretForm form, const Object& object) {
    const ObjectMeta& meta = object.meta;
    const std::string id = SourceId(form, meta.name);
    if (FormOf(object.whole) != form) return Remove(id);
    Entry& entry = entries_[id];
    if (entry.secret.uid != meta.uid) entry = {};
    if (entry.resource_version == meta.resource_version) return;
    entry.secret = {meta.ns, meta.name, meta.uid};
    entry.resource_version = meta.resource_version;
    entry.claim.since = CreationTime(object.whole);
    entry.fault.clear();

    const std::string source = "Secret " + Printable(QualifiedName(meta.ns, meta.name));
    auto cluster = ParseClusterSecret(form, object.whole);
    if (!cluster.ok()) {
      const auto& last_good = entry.claim.spec;
      entry.fault =
          absl::StrCat(source, ": ", cluster.status().message(),
                       last_good == nullptr ? "" : " (its last good content stays in use)");
      Warn(entry);
      if (last_good != nullptr) cluster = SecretCluster{last_good->name, last_good->config};
    }
    if (cluster.ok()) {
      entry.claim.spec = std::make_shared<ClusterSpec>(
          ClusterSpec{.name = cluster->name,
                      .labels = ClusterLabels(cluster->name, meta.labels),
                      .config = std::move(cluster->config),
                      .source = source,
                      .secret = entry.secret});
    }
    if (!offering_) return;
    cluster.ok() ? roster_.Offer(id, entry.claim) : roster_.Withdraw(id);
    roster_.Publish();
  }

  void Remove(const std::string& id) {
    if (entries_.erase(id) == 0) return;
    roster_.Withdraw(id);
    roster_.Publish();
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
  Roster& roster_;
  std::map<std::string, Entry> entries_;  // By source.
  absl::Status failure_;
  bool offering_ = false;
  Alarm patience_;
  Alarm reminder_;
  std::vector<std::unique_ptr<Reflector>> reflectors_;
};

}  // namespace

std::unique_ptr<ClusterProvider> NewSecretProvider(const FleetConfig& config, ApiClient& control,
                                                   EventRecorder& events, Roster& roster) {
  return std::make_unique<SecretProvider>(config, control, events, roster);
}

EventSubject SubjectOf(const SecretRef& secret) {
  return {SecretResource(), secret.ns, secret.name, secret.uid};
}

}  // namespace sharder
