#include "sharder/fleet/object_provider.h"

#include <functional>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/alarm.h"
#include "sharder/base/text.h"
#include "sharder/fleet/cluster_profile.h"
#include "sharder/fleet/cluster_secret.h"
#include "sharder/fleet/followed_file.h"
#include "sharder/fleet/profile_watch.h"
#include "sharder/fleet/source_objects.h"
#include "sharder/kube/reflector.h"

namespace sharder {
namespace {

// How long objects of one form wait for the first list of the others, where an older source for
// their name may turn up.
constexpr absl::Duration kWaitForOtherForms = absl::Seconds(10);

// Empty if `status` is OK.
std::string CannotRead(absl::string_view kinds, const std::string& ns, const absl::Status& status) {
  if (status.ok()) return "";
  return absl::StrCat(
      "cannot read the ", kinds, " in namespace ", Quoted(ns), ": ", status.message(),
      absl::IsPermissionDenied(status) ? "; grant \"list\" and \"watch\" on them" : "");
}

class ObjectProvider final : public ClusterProvider {
 public:
  ObjectProvider(const FleetConfig& config, ApiClient& control, EventRecorder& events,
                 ClusterQueue& queue, ClusterRegistry& registry)
      : config_(config),
        control_(control),
        objects_(control.env(), events, queue, registry, config.allowed_servers),
        first_lists_due_(control.env(), [this] { objects_.StartOffering(); }) {
    if (!config.provider_file.empty()) {
      provider_file_.emplace(control.env(), config.provider_file, kMaxProviderFileBytes,
                             std::bind_front(&ObjectProvider::OnProviderFile, this));
    }
    if (!config.secrets_namespace.empty()) {
      FollowSecrets(SecretFormat::kMulticlusterRuntime);
      FollowSecrets(SecretFormat::kArgoCd);
      if (config.cluster_api) FollowSecrets(SecretFormat::kClusterApi);
    }
    if (!config.profiles_namespace.empty()) FollowProfiles();
  }

  bool synced() const override {
    return objects_.offering() || ((secrets_.empty() || !secrets_fault_.empty()) &&
                                   (!profiles_ || !profiles_fault_.empty()));
  }

  std::vector<std::string> problems() const override {
    std::vector<std::string> problems = objects_.problems();
    problems.insert(problems.begin(), {file_fault_, secrets_fault_, profiles_fault_});
    std::erase(problems, "");
    return problems;
  }

 private:
  void OnProviderFile(const absl::StatusOr<std::string>& bytes) {
    auto providers = bytes.ok() ? ParseProviderFile(*bytes) : bytes.status();
    if (!providers.ok()) {
      return Report(
          file_fault_, "The provider file has a fault",
          absl::StrCat(Printable(config_.provider_file), ": ", providers.status().message(),
                       " (its providers stay as they were)"));
    }
    file_fault_.clear();
    objects_.SetProviders(*std::move(providers));
  }

  void FollowSecrets(SecretFormat format) {
    const auto id = [format](const std::string& name) {
      return absl::StrCat("secret/", name, " ", static_cast<int>(format));
    };
    const auto on_update = [this, format, id](const Object& secret) {
      if (FormatOf(secret.whole) != format) return objects_.Remove(id(secret.meta.name));
      objects_.Update(id(secret.meta.name), SecretResource(), secret,
                      std::bind_front(ParseClusterSecret, format));
    };
    secrets_.push_back(Reflector::Start(
        control_, SecretQuery(format, config_.secrets_namespace),
        {.on_update = on_update,
         .on_remove = [this, id](const std::string& /*ns*/,
                                 const std::string& name) { objects_.Remove(id(name)); },
         .on_status = [this, index = secrets_.size()] { OnSecretsStatus(*secrets_[index]); }}));
    secrets_.back()->RelistEvery(config_.relist_period);
  }

  void OnSecretsStatus(const Reflector& changed) {
    const bool all_ok = absl::c_all_of(secrets_, [](const auto& r) { return r->status().ok(); });
    if (all_ok || !changed.status().ok()) {
      secrets_fault_ = CannotRead("Secrets", config_.secrets_namespace, changed.status());
    }
    if (changed.synced()) OnListed();
  }

  void FollowProfiles() {
    const auto on_status = [this] {
      Report(profiles_fault_, "Waiting for the ClusterProfiles",
             CannotRead("ClusterProfiles", config_.profiles_namespace, profiles_->status()));
      if (profiles_->synced()) OnListed();
    };
    profiles_.emplace(
        control_, config_.profiles_namespace, config_.relist_period,
        ProfileWatch::Callbacks{
            .on_update =
                [this](const ApiResource& resource, const Object& profile) {
                  objects_.Update("profile/" + profile.meta.name, resource, profile,
                                  ParseClusterProfile);
                },
            .on_remove = [this](const std::string& name) { objects_.Remove("profile/" + name); },
            .on_status = on_status});
  }

  void OnListed() {
    if (objects_.offering()) return;
    const bool all_listed = absl::c_all_of(secrets_, [](const auto& r) { return r->synced(); }) &&
                            (!profiles_ || profiles_->synced());
    if (!all_listed) return first_lists_due_.RingWithin(kWaitForOtherForms);
    first_lists_due_.Cancel();
    objects_.StartOffering();
  }

  void Report(std::string& fault, absl::string_view what, const std::string& message) {
    if (std::exchange(fault, message) == message || message.empty()) return;
    control_.env().log().Warning(what, {{"error", message}});
  }

  const FleetConfig config_;
  ApiClient& control_;
  SourceObjects objects_;
  std::string file_fault_;
  std::string secrets_fault_;
  std::string profiles_fault_;
  Alarm first_lists_due_;
  std::optional<FollowedFile> provider_file_;
  std::vector<std::unique_ptr<Reflector>> secrets_;  // One for each format.
  std::optional<ProfileWatch> profiles_;
};

}  // namespace

std::unique_ptr<ClusterProvider> NewObjectProvider(const FleetConfig& config, ApiClient& control,
                                                   EventRecorder& events, ClusterQueue& queue,
                                                   ClusterRegistry& registry) {
  return std::make_unique<ObjectProvider>(config, control, events, queue, registry);
}

}  // namespace sharder
