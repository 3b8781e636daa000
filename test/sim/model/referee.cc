#include "test/sim/model/referee.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "sharder/protocol/labels.h"
#include "test/sim/draft.h"
#include "test/sim/model/resources.h"

namespace sharder::sim {

Referee::Referee(Network& network, Store& control)
    : world_(network.world()),
      census_(world_, control),
      leases_(world_, census_,
              [this](Check check, const std::string& message) { Report(check, message); }),
      family_order_(world_, leases_,
                    [this](const std::string& message) { Report(Check::kChildOrder, message); }) {
  subscriptions_.push_back(network.Observe(*this));
}

void Referee::Watch(ApiServer& cluster) {
  Store& store = cluster.store();
  clusters_[cluster.url()] = &cluster;
  census_.Add(store);
  subscriptions_.push_back(store.Observe([this, &store](const Commit& commit) {
    const std::string& kind = commit.resource->kind;
    if (kind == "Lease") {
      if (IsShardLease(commit)) leases_.OnCommit(commit);
    } else if (!IsBySharder(commit)) {
      if (kind == "ControllerRing") NoteRing(commit.object());
    } else if (kind == "ControllerRing") {
      if (SpecChanged(commit)) Report(Check::kForeignChange, "a ring's spec was written");
    } else if (kind != "Event") {
      JudgeObjectWrite(store, commit);
    }
    if (kind == "Widget" || kind == "Zone" || kind == "ConfigMap")
      family_order_.OnCommit(store, commit);
    census_.OnCommit(commit);
  }));
}

void Referee::BeginReconciling(const std::string& ring, const std::string& shard,
                               const StoredObject& object) {
  const auto [entry, free] = reconcilers_.try_emplace({ring, object.meta().uid}, shard);
  if (free) return;
  Report(Check::kOverlap, absl::StrCat(entry->second, " and ", shard, " both reconcile ",
                                       Describe(object), " (", object.meta().uid, ")"));
}

void Referee::EndReconciling(const std::string& ring, const std::string& shard,
                             const std::string& uid) {
  const auto entry = reconcilers_.find({ring, uid});
  if (entry != reconcilers_.end() && entry->second == shard) reconcilers_.erase(entry);
  family_order_.OnLetGo(uid);
}

void Referee::NoteAcknowledgement(const std::string& shard, const std::string& uid) {
  acknowledged_[{shard, uid}] = world_.now();
}

void Referee::Report(Check check, const std::string& message) {
  if (ignored_.contains(check)) return;
  world_.Trace("referee", "VIOLATION (", CheckName(check), "): ", message);
  violations_.push_back(
      {check, absl::StrCat("at ", absl::ToDoubleSeconds(world_.now()), " s: ", message)});
}

void Referee::NoteRing(const StoredObject& ring) {
  family_order_.OnRing(ring);
  const std::vector<JsonView> listed = ring.whole()["spec"]["resources"].elements();
  for (const ApiResource* resource : {&WidgetResource(), &ZoneResource()}) {
    const auto names_it = [&](JsonView entry) {
      return entry["resource"].view() == resource->resource;
    };
    if (std::none_of(listed.begin(), listed.end(), names_it)) {
      unlisted_.emplace(absl::StrCat(kShardKeyPrefix, ring.meta().name), resource->kind);
    }
  }
}

std::string Referee::ShardLeftBy(const Call& call) const {
  const auto cluster = clusters_.find(call.url);
  if (call.request.method != "PATCH" || cluster == clusters_.end()) return "";
  const ObjectPtr object = cluster->second->ObjectOf(call);
  if (!object) return "";
  for (const auto& [key, shard] : object->meta().labels) {
    if (shard.empty() || !absl::StartsWith(key, kShardKeyPrefix)) continue;
    const std::unique_ptr<Draft> patch = Draft::Parse(call.request.body).value();
    const std::unique_ptr<Draft> result = object->draft().Clone();
    if (patch->root().IsObject()) {
      result->MergePatch(*patch);
    } else if (!result->JsonPatch(*patch).ok()) {
      return "";
    }
    const JsonView metadata = result->view()["metadata"];
    if (metadata["resourceVersion"].view() != object->meta().resource_version) return "";
    if (metadata["labels"][key].view() != shard) return shard;
  }
  return "";
}

void Referee::OnSent(const Call& call) {
  if (!absl::StartsWith(call.from, "sharder")) return;
  const std::string shard = ShardLeftBy(call);
  if (shard.empty()) return;
  const ObjectPtr object = clusters_.at(call.url)->ObjectOf(call);
  leases_.OnMoveSent(shard, *object, call.timeout());
}

void Referee::OnServed(const Call& call) {
  const auto cluster = clusters_.find(call.url);
  if (cluster == clusters_.end() || !(call.About("/widgets/") || call.About("/zones/"))) return;
  const ObjectPtr owner = cluster->second->ObjectOf(call);
  if (!owner) return;
  for (const auto& [key, shard] : owner->meta().labels) {
    if (absl::StartsWith(key, kShardKeyPrefix)) {
      shown_[{call.from, owner->meta().uid, shard}] = world_.now();
    }
  }
}

void Referee::JudgeObjectWrite(const Store& store, const Commit& commit) {
  ++object_writes_;
  const std::string object = Describe(commit.object());
  if (!commit.before || !commit.after || !DifferInLabelsOnly(*commit.before, *commit.after)) {
    return Report(Check::kForeignChange, "more than the labels of " + object + " changed");
  }
  if (commit.object().meta().ns == "kube-system") {
    Report(Check::kForeignChange, object + " was written, and no ring selects it");
  }
  for (const std::string& key : ChangedLabels(commit)) {
    if (absl::StartsWith(key, kShardKeyPrefix)) {
      const std::string shard(commit.before->label(key));
      if (shard.empty()) continue;
      if (IsReconciled(*commit.resource)) {
        leases_.OnMoved(shard, *commit.before);
      } else if (!leases_.LetsObjectsGo(shard)) {
        JudgeChildDeparture(store, commit, key);
      }
    } else if (!absl::StartsWith(key, kDrainKeyPrefix) && !absl::StartsWith(key, kNextKeyPrefix) &&
               key != kFluxShardLabel) {
      Report(Check::kForeignChange, absl::StrCat("label ", key, " of ", object, " changed"));
    }
  }
}

void Referee::JudgeChildDeparture(const Store& store, const Commit& commit,
                                  const std::string& key) {
  const StoredObject& child = *commit.before;
  const std::string shard(child.label(key));
  const ObjectPtr owner = FindOwner(store, child);
  if (!owner || owner->label(key) != shard) return;
  if (unlisted_.contains({key, owner->whole()["kind"].string()})) return;
  // A replica with an old view may have sent the owner back after it was acknowledged.
  const auto acknowledged = acknowledged_.find({shard, owner->meta().uid});
  if (acknowledged != acknowledged_.end() && acknowledged->second >= changed_at_) return;
  // Since the child got its label, its sender has been shown the owner where the child now goes.
  // The write cannot be conditional on the owner too; scenarios/child_order_test.cc has the story.
  const auto shown =
      shown_.find({commit.writer, owner->meta().uid, std::string(commit.object().label(key))});
  if (shown != shown_.end() && shown->second >= census_.RelabelledAt(child)) {
    ++late_children_;
    return;
  }
  Report(Check::kChildOrder,
         absl::StrCat(Describe(child), " left ", shard, " before ", Describe(*owner)));
}

}  // namespace sharder::sim
