#include "sharder/fleet/provider.h"

#include <algorithm>
#include <utility>

#include "sharder/base/alarm.h"
#include "sharder/fleet/cluster_registry.h"
#include "sharder/fleet/file_provider.h"
#include "sharder/fleet/object_provider.h"

namespace sharder {
namespace {

class CombinedProvider final : public ClusterProvider {
 public:
  CombinedProvider(const FleetConfig& config, ApiClient& control, EventRecorder& events,
                   ClusterListener listener)
      : env_(control.env()),
        events_(events),
        queue_(env_),
        report_(env_, [this] { ReportDuplicates(); }),
        registry_(std::move(listener), [this] { report_.RingSoon(); }) {
    if (!config.kubeconfig_path.empty()) {
      providers_.push_back(NewFileProvider(env_, config, queue_, registry_));
    }
    if (config.has_objects()) {
      providers_.push_back(NewObjectProvider(config, control, events, queue_, registry_));
    }
  }

  bool synced() const override {
    synced_ |=
        queue_.idle() && std::all_of(providers_.begin(), providers_.end(),
                                     [](const auto& provider) { return provider->synced(); });
    return synced_;
  }

  std::vector<std::string> problems() const override {
    std::vector<std::string> all;
    for (const auto& provider : providers_) {
      for (std::string& problem : provider->problems()) all.push_back(std::move(problem));
    }
    for (const ClusterRegistry::Duplicate& duplicate : registry_.Duplicates())
      all.push_back(duplicate.message);
    return all;
  }

 private:
  void ReportDuplicates() {
    for (const ClusterRegistry::Duplicate& duplicate : registry_.Duplicates()) {
      if (const auto& object = duplicate.ignored->object) {
        events_.Warn(*object, "DuplicateCluster", duplicate.message);
      } else {
        env_.log().Warning("A cluster has two sources", {{"error", duplicate.message}});
      }
      report_.RingWithin(kEventReminderPeriod);
    }
  }

  Env& env_;
  EventRecorder& events_;
  ClusterQueue queue_;
  Alarm report_;
  ClusterRegistry registry_;
  mutable bool synced_ = false;  // Later changes also pass through the queue, and do not undo it.
  std::vector<std::unique_ptr<ClusterProvider>> providers_;
};

}  // namespace

std::unique_ptr<ClusterProvider> NewFleet(const FleetConfig& config, ApiClient& control,
                                          EventRecorder& events, ClusterListener listener) {
  return std::make_unique<CombinedProvider>(config, control, events, std::move(listener));
}

}  // namespace sharder
