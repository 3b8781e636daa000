#include "sharder/fleet/source_objects.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"
#include "sharder/kube/config/identity.h"

namespace sharder {
namespace {

bool IsSecret(const EventSubject& object) { return object.resource == SecretResource(); }

}  // namespace

SourceObjects::SourceObjects(Env& env, EventRecorder& events, ClusterQueue& queue,
                             ClusterRegistry& registry, AllowedServers servers)
    : env_(env),
      events_(events),
      queue_(queue),
      registry_(registry),
      policy_{.servers = std::move(servers)},
      reminder_(env, [this] { Remind(); }) {}

void SourceObjects::Update(const std::string& id, const ApiResource& resource, const Object& object,
                           const Parser& parse) {
  const ObjectMeta& meta = object.meta;
  if (entries_.contains(id) && entries_[id].object.uid != meta.uid) Remove(id);
  const auto [found, added] = entries_.try_emplace(id);
  Entry& entry = found->second;
  if (added) entry.created = CreationTime(object.whole).value_or(absl::InfiniteFuture());
  if (entry.resource_version == meta.resource_version && entry.object.resource == resource) return;
  entry.object = {resource, meta.ns, meta.name, meta.uid};
  entry.resource_version = meta.resource_version;
  entry.labels = meta.labels;
  if (absl::StatusOr<DescribedCluster> content = parse(object.whole); content.ok()) {
    entry.latest = std::make_shared<const DescribedCluster>(*std::move(content));
  } else {
    entry.latest = content.status();
  }
  Enqueue(id, entry);
}

void SourceObjects::Remove(const std::string& id) {
  const auto removed = entries_.extract(id);
  if (removed.empty()) return;
  queue_.Cancel({removed.mapped().created, id});
  registry_.Withdraw(id);
}

void SourceObjects::SetProviders(std::vector<PluginProvider> providers) {
  if (providers == policy_.providers) return;
  policy_.providers = std::move(providers);
  for (const auto& [id, entry] : entries_) Enqueue(id, entry);
}

void SourceObjects::StartOffering() {
  offering_ = true;
  for (const auto& [id, entry] : entries_) Enqueue(id, entry);
}

std::vector<std::string> SourceObjects::problems() const {
  std::vector<std::string> problems;
  for (const auto& [id, entry] : entries_) {
    if (!entry.fault.empty()) problems.push_back(entry.fault);
  }
  return problems;
}

void SourceObjects::Enqueue(const std::string& id, const Entry& entry) {
  if (offering_) queue_.Add({entry.created, id}, [this, id] { Admit(id); });
}

void SourceObjects::Admit(const std::string& id) {
  Entry& entry = entries_.at(id);
  const std::string source =
      absl::StrCat(entry.object.resource.kind, " ",
                   Printable(QualifiedName(entry.object.ns, entry.object.name)));
  absl::StatusOr<Access> access = Grant(entry, entry.latest);
  entry.fault.clear();
  if (access.ok()) {
    entry.in_use = *entry.latest;
  } else {
    entry.fault = absl::StrCat(source, ": ", access.status().message());
    if (entry.in_use != nullptr && IsSecret(entry.object)) access = Grant(entry, entry.in_use);
    if (access.ok()) entry.fault += " (its last good content stays in use)";
    Warn(entry);
  }
  if (!access.ok()) {
    entry.in_use = nullptr;
    entry.spec = nullptr;
    return registry_.Withdraw(id);
  }

  const DescribedCluster& cluster = *entry.in_use;
  std::vector<std::string>& notes = access->notes;
  notes.insert(notes.end(), cluster.notes.begin(), cluster.notes.end());
  if (entry.spec == nullptr || entry.spec->notes != notes) {
    for (const std::string& note : notes) {
      env_.log().Info("A cluster's setting is ignored", {{"source", source}, {"note", note}});
    }
  }
  entry.spec =
      std::make_shared<ClusterSpec>(ClusterSpec{.name = cluster.name,
                                                .labels = ClusterLabels(cluster.name, entry.labels),
                                                .config = std::move(access->config),
                                                .source = source,
                                                .object = entry.object,
                                                .since = entry.created,
                                                .notes = std::move(notes)});
  registry_.Offer(id, entry.spec);
}

absl::StatusOr<Access> SourceObjects::Grant(const Entry& entry,
                                            const absl::StatusOr<Content>& content) const {
  if (!content.ok()) return content.status();
  absl::StatusOr<Access> access = policy_.Grant((*content)->ways);
  if (access.ok() && (entry.spec == nullptr || entry.spec->config != access->config)) {
    if (auto status = CheckInlineCredentials(access->config); !status.ok()) return status;
  }
  return access;
}

void SourceObjects::Warn(const Entry& entry) {
  events_.Warn(entry.object,
               IsSecret(entry.object) ? "InvalidClusterSecret" : "InvalidClusterProfile",
               entry.fault);
  reminder_.RingWithin(kEventReminderPeriod);
}

void SourceObjects::Remind() {
  for (const auto& [id, entry] : entries_) {
    if (!entry.fault.empty()) Warn(entry);
  }
}

}  // namespace sharder
