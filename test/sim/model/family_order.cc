#include "test/sim/model/family_order.h"

#include <iterator>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "test/sim/model/resources.h"

namespace sharder::sim {
namespace {

// A sharder's clock may be this much fast.
constexpr double kClockAllowance = 0.99;

std::vector<ObjectPtr> ChildrenOf(const Store& store, const StoredObject& owner) {
  std::vector<ObjectPtr> children;
  for (const ApiResource* resource : {&WidgetResource(), &ConfigMapResource()}) {
    for (ObjectPtr& object : store.List(*resource)) {
      const auto& controller = object->meta().controller;
      if (controller && controller->uid == owner.meta().uid && !IsOnCycle(store, *object)) {
        children.push_back(std::move(object));
      }
    }
  }
  return children;
}

}  // namespace

void FamilyOrder::OnRing(const StoredObject& ring) {
  const absl::StatusOr<RingSpec> spec = ParseRing(ring.whole(), {});
  if (!spec.ok()) return;
  if (spec->resources != spec_.resources || spec->partition_by != spec_.partition_by ||
      spec->children_lead_time != spec_.children_lead_time ||
      spec->object_selector != spec_.object_selector ||
      spec->namespace_selector != spec_.namespace_selector) {
    promised_since_ = world_.now();
    promised_in_ = ring.whole()["metadata"]["generation"].integer().value();
  }
  spec_ = *spec;
  keys_ = LabelKeys::ForRing(spec_.name);
}

void FamilyOrder::OnCommit(const Store& store, const Commit& commit) {
  if (!commit.after) return;
  const StoredObject& object = *commit.after;
  History& history = history_[object.meta().uid];
  if (!commit.before || commit.before->meta().controller != object.meta().controller) {
    history.joined = world_.now();
  }
  if (IsBySharder(commit)) history.written[commit.writer] = world_.now();
  const absl::string_view shard = object.label(keys_.shard);
  if (shard.empty() || (commit.before && commit.before->label(keys_.shard) == shard)) return;
  if (history.shards.size() == 2 && history.shards.front() == shard)
    history.sent_back = world_.now();
  history.shards = {history.shards.empty() ? "" : history.shards.back(), std::string(shard)};
  history.arrived = world_.now();
  // With a selector, a family can be cut anywhere. The oracle checks where it ends up.
  if (!IsBySharder(commit) || !spec_.moves_whole_families() ||
      !spec_.object_selector.requirements.empty() || history.let_go <= promised_since_) {
    return;
  }
  // A watch that has gone silent keeps an edit of the ring from its sharder.
  if (generation_of_(commit.writer).value_or(promised_in_) < promised_in_) return;
  if (spec_.children_lead_time) CheckChildren(store, commit);
  if (spec_.partition_by == PartitionBy::kRootOwner) CheckAcknowledged(store, object);
}

bool FamilyOrder::Follows(const StoredObject& object) const {
  if (object.whole()["kind"].view() == "Widget") {
    return spec_.partition_by == PartitionBy::kRootOwner;
  }
  return absl::c_any_of(spec_.resources, [](const RingResourceSpec& resource) {
    return resource.name == ConfigMapResource().name();
  });
}

void FamilyOrder::CheckChildren(const Store& store, const Commit& arrival) {
  const StoredObject& owner = *arrival.after;
  const absl::Duration let_go = history_[owner.meta().uid].let_go;
  for (const ObjectPtr& child : ChildrenOf(store, owner)) {
    const History& history = history_[child->meta().uid];
    // One that has never had a shard may be in a namespace that the ring leaves out.
    const bool selected =
        history.arrived > absl::ZeroDuration() || spec_.namespace_selector.requirements.empty();
    const bool covered = !owner.meta().ns.empty() || spec_.namespace_selector.requirements.empty();
    if (!Follows(*child) || history.joined > let_go || !selected || !covered) continue;
    ++arrivals_checked_;
    // No write to the owner can be conditional on what a rival sharder does to the child.
    const auto by_rival = [&](const auto& write) {
      return write.first != arrival.writer && write.second > let_go;
    };
    const bool is_there = child->label(keys_.shard) == owner.label(keys_.shard);
    if (absl::c_any_of(history.written, by_rival) && (!is_there || history.sent_back > let_go))
      continue;
    if (!is_there)
      return report_(absl::StrCat(Describe(owner), " arrived before ", Describe(*child)));
    if (world_.now() - history.arrived < *spec_.children_lead_time * kClockAllowance) {
      return report_(absl::StrCat(Describe(owner), " arrived too soon after ", Describe(*child)));
    }
  }
}

// No member arrives while the shard that the root has let go still has another to acknowledge.
void FamilyOrder::CheckAcknowledged(const Store& store, const StoredObject& member) {
  const ObjectPtr root = FindRoot(store, member);
  const absl::string_view next = root ? root->label(keys_.next) : "";
  if (next.empty() || next != member.label(keys_.shard)) return;
  std::vector<ObjectPtr> family = {root};
  while (!family.empty()) {
    const ObjectPtr other = family.back();
    family.pop_back();
    absl::c_move(ChildrenOf(store, *other), std::back_inserter(family));
    const History& history = history_[other->meta().uid];
    if (!other->label(keys_.drain).empty() && other->label(keys_.shard) != next &&
        history.let_go < history.arrived &&
        !leases_.LetsObjectsGo(std::string(other->label(keys_.shard)))) {
      return report_(absl::StrCat(Describe(member), " arrived before ", Describe(*other),
                                  " was acknowledged"));
    }
  }
}

}  // namespace sharder::sim
