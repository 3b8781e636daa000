// The Secrets and ClusterProfiles that describe clusters, and what each of them is granted.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sharder/base/alarm.h"
#include "sharder/fleet/access/access_policy.h"
#include "sharder/fleet/cluster_queue.h"
#include "sharder/fleet/cluster_registry.h"
#include "sharder/kube/event_recorder.h"
#include "sharder/kube/wire/codec.h"

namespace sharder {

// Keeps an object's labels and the connection that it describes, and nothing else of it. While a
// Secret is broken or refused, what it last described stays in service, if the policy still allows
// that. A ClusterProfile's status is no person's slip: its manager may be taking the access away.
class SourceObjects {
 public:
  using Parser = std::function<absl::StatusOr<DescribedCluster>(JsonView)>;

  SourceObjects(Env& env, EventRecorder& events, ClusterQueue& queue, ClusterRegistry& registry,
                AllowedServers servers);

  // `id` tells an object from all others.
  void Update(const std::string& id, const ApiResource& resource, const Object& object,
              const Parser& parse);
  void Remove(const std::string& id);
  void SetProviders(std::vector<PluginProvider> providers);

  // No cluster is offered to the registry before this.
  void StartOffering();
  bool offering() const { return offering_; }
  std::vector<std::string> problems() const;

 private:
  using Content = std::shared_ptr<const DescribedCluster>;
  struct Entry {
    EventSubject object;
    std::string resource_version;
    absl::Time created;
    Labels labels;
    absl::StatusOr<Content> latest;
    Content in_use;  // These two are null while the object provides no cluster.
    std::shared_ptr<const ClusterSpec> spec;
    std::string fault;
  };

  void Enqueue(const std::string& id, const Entry& entry);
  void Admit(const std::string& id);
  absl::StatusOr<Access> Grant(const Entry& entry, const absl::StatusOr<Content>& content) const;
  void Warn(const Entry& entry);
  void Remind();

  Env& env_;
  EventRecorder& events_;
  ClusterQueue& queue_;
  ClusterRegistry& registry_;
  AccessPolicy policy_;
  std::map<std::string, Entry> entries_;  // By id.
  bool offering_ = false;
  Alarm reminder_;
};

}  // namespace sharder
