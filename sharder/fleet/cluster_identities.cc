#include "sharder/fleet/cluster_identities.h"

#include <algorithm>
#include <utility>

namespace sharder {
namespace {

constexpr absl::Duration kIdentityPatience = absl::Seconds(2);
constexpr absl::Duration kIdentityTimeout = absl::Seconds(15);

}  // namespace

ClusterIdentities::Entry::Entry(ClusterIdentities& owner, const std::string& name)
    : next_read(owner.env_, [&owner, name] { owner.Enqueue(name); }),
      overdue(owner.env_, [&owner, this] { owner.Publish(*this, finding.id); }) {}

ClusterIdentities::Group::Group(ClusterIdentities& owner, const std::string& uid)
    : next_comparison(owner.env_, [&owner, uid] { owner.Compare(uid); }) {}

void ClusterIdentities::Update(const ClusterSpec& spec, std::shared_ptr<ApiClient> client) {
  Entry& entry = entries_.try_emplace(spec.name, *this, spec.name).first->second;
  entry.since = spec.since;
  entry.read.reset();
  entry.client = std::move(client);
  entry.new_client = true;
  if (entry.wanted) Enqueue(spec.name);
}

void ClusterIdentities::Remove(const std::string& name) {
  Leave(name);
  queue_.Cancel(entries_.at(name).key);
  entries_.erase(name);
}

const ClusterIdentities::Finding& ClusterIdentities::Identify(const std::string& name) {
  Entry& entry = entries_.at(name);
  if (!std::exchange(entry.wanted, true)) Enqueue(name);
  return entry.finding;
}

void ClusterIdentities::NoteReached(const std::string& name) {
  const auto found = entries_.find(name);
  if (found != entries_.end()) found->second.next_read.RingBy(found->second.retry_from);
}

void ClusterIdentities::Enqueue(const std::string& name) {
  Entry& entry = entries_.at(name);
  entry.next_read.Cancel();
  entry.retry_from = Instant::Future();
  // Clusters that are down and asked again must not keep a new one waiting.
  queue_.Cancel(entry.key);
  entry.key = {entry.finding.awaited ? entry.since : env_.WallTime(), name};
  queue_.Add(entry.key, [this, &entry, name] {
    if (entry.finding.awaited) entry.overdue.RingWithin(kIdentityPatience);
    entry.read = ReadLandmark(*entry.client, kIdentityTimeout,
                              [this, name](const auto& landmark) { OnRead(name, landmark); });
  });
}

void ClusterIdentities::OnRead(const std::string& name, const absl::StatusOr<Landmark>& landmark) {
  Entry& entry = entries_.at(name);
  entry.overdue.Cancel();
  const absl::Status& status = landmark.status();
  if (!status.ok() && !absl::IsPermissionDenied(status) && !absl::IsNotFound(status)) {
    entry.retry_from = env_.Now() + RetryAfterOf(status);
    entry.next_read.RingAfter(std::max(entry.retries.Next(env_), RetryAfterOf(status)));
    return Publish(entry, entry.finding.id);
  }
  entry.retries.Reset();
  entry.next_read.RingAfter(period_);
  const bool first = std::exchange(entry.new_client, false);
  if (landmark.ok()) {
    if (first || landmark->uid != entry.uid) Join(name, landmark->uid);
  } else if (first) {
    env_.log().Info("A cluster cannot be identified, so a second name for it would go unnoticed",
                    {{"cluster", name}, {"error", status}});
    Leave(name);
    Publish(entry, std::nullopt);
  }
}

void ClusterIdentities::Join(const std::string& name, const std::string& uid) {
  Leave(name);
  Entry& entry = entries_.at(name);
  entry.uid = uid;
  Group& group = groups_.try_emplace(uid, *this, uid).first->second;
  group.names.insert(name);
  if (group.names.size() == 1) return Publish(entry, ClusterId{uid});
  group.outdated = true;
  group.repeats.Reset();
  if (group.comparison == nullptr) group.next_comparison.RingSoon();
}

void ClusterIdentities::Leave(const std::string& name) {
  const auto group = groups_.find(std::exchange(entries_.at(name).uid, ""));
  if (group == groups_.end()) return;
  group->second.names.erase(name);
  if (group->second.names.empty()) groups_.erase(group);
}

void ClusterIdentities::Compare(const std::string& uid) {
  Group& group = groups_.at(uid);
  group.outdated = false;
  const std::vector<std::string> names(group.names.begin(), group.names.end());
  std::vector<std::shared_ptr<ApiClient>> clients;
  clients.reserve(names.size());
  for (const std::string& name : names) clients.push_back(entries_.at(name).client);
  group.comparison = ReadVersionSpans(
      std::move(clients), uid,
      [this, uid, names](const VersionSpans& spans) { OnCompared(uid, names, spans); });
}

// Names whose spans overlap get the same number. Each keeps its number if it can, and so stays
// the twin of a name that has not answered.
void ClusterIdentities::OnCompared(const std::string& uid, const std::vector<std::string>& names,
                                   const VersionSpans& spans) {
  Group& group = groups_.at(uid);
  group.comparison.reset();
  std::map<int, VersionSpan> clones;
  for (size_t index = 0; index < names.size(); ++index) {
    if (!group.names.contains(names[index])) continue;
    Entry& entry = entries_.at(names[index]);
    const std::optional<ClusterId>& before = entry.finding.id;
    int clone = before && before->uid == uid ? before->clone : 0;
    if (const std::optional<VersionSpan>& span = spans[index]) {
      const auto same = std::find_if(clones.begin(), clones.end(), [&span](const auto& other) {
        return span->Overlaps(other.second);
      });
      if (same != clones.end()) {
        clone = same->first;
      } else if (clones.contains(clone)) {
        clone = ++group.clones;
      }
      clones.try_emplace(clone, *span);
    }
    Publish(entry, ClusterId{uid, clone});
  }
  if (group.outdated) {
    group.next_comparison.RingSoon();
  } else if (group.names.size() > std::max<size_t>(clones.size(), 1)) {
    group.next_comparison.RingAfter(group.repeats.Next(env_));
  }
}

void ClusterIdentities::Publish(Entry& entry, std::optional<ClusterId> id) {
  if (!entry.finding.awaited && entry.finding.id == id) return;
  entry.finding = {.id = std::move(id)};
  on_change_();
}

}  // namespace sharder
