#include "test/sim/model/census.h"

#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "sharder/protocol/ring.h"
#include "test/sim/model/oracle.h"
#include "test/sim/model/resources.h"

namespace sharder::sim {

void Census::OnCommit(const Commit& commit) {
  const std::string& kind = commit.resource->kind;
  if (kind == "ControllerRing" || kind == "Namespace" || kind == "Secret") {
    if (commit.writer == "test") selection_changed_at_ = world_.now();
    return;
  }
  if (kind == "Lease" || kind == "Event" || !commit.after) return;
  const auto counts = [](const std::string& key) {
    return !absl::StartsWith(key, kDrainKeyPrefix) && !absl::StartsWith(key, kNextKeyPrefix);
  };
  if (!commit.before || absl::c_any_of(ChangedLabels(commit), counts)) {
    relabelled_at_[commit.after->meta().uid] = world_.now();
  }
}

std::vector<Census::Owner> Census::Selected(
    absl::string_view ring, const std::function<bool(const StoredObject&)>& filter) const {
  std::vector<Owner> owners;
  for (const Store* store : stores_) {
    for (const ApiResource* resource : {&WidgetResource(), &ZoneResource()}) {
      if (store->Find(resource->name()) == nullptr) continue;
      for (ObjectPtr& object : store->List(*resource)) {
        if (filter(*object)) owners.push_back({store, std::move(object)});
      }
    }
  }
  const ObjectPtr stored = control_.Get(RingResource(), "", ring);
  if (owners.empty() || !stored) return {};
  const absl::StatusOr<RingSpec> spec = ParseRing(stored->whole(), {});
  if (!spec.ok() || spec->flux) return {};

  const Oracle oracle(control_, *stored, {});
  const auto selects_cluster = [&](const Store& store) {
    if (&store == &control_) return oracle.SelectsCluster(nullptr, stores_.size() > 1);
    const ObjectPtr secret = control_.Get(SecretResource(), kFleetNamespace, store.name());
    return secret && oracle.SelectsCluster(&secret->meta().labels, true);
  };
  std::erase_if(owners, [&](const Owner& owner) {
    return !oracle.SelectsOwner(*owner.store, *owner.object) || !selects_cluster(*owner.store);
  });
  return owners;
}

absl::Duration Census::RelabelledAt(const StoredObject& object) const {
  const auto found = relabelled_at_.find(object.meta().uid);
  return found == relabelled_at_.end() ? absl::ZeroDuration() : found->second;
}

}  // namespace sharder::sim
