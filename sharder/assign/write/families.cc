#include "sharder/assign/write/families.h"

#include <utility>

#include "sharder/base/assert.h"
#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

constexpr absl::Duration kMaxWaitForChildren = absl::Seconds(2);

// Whether owners are kept away from their home.
bool HoldsOwners(const RingView& ring) {
  // A cordoned shard is placed only if all are cordoned.
  return ring.spec().paused ||
         (!ring.placed().empty() && ring.Find(ring.placed().front().name)->cordoned);
}

}  // namespace

Families::OwnerStep Families::SendChildrenAhead(Item& owner) {
  const ObjectId& id = owner.id();
  const Instant last_added = followers_.LastAdded(id);
  if (last_added == Instant::Past()) return OwnerStep::kProceed;
  Unassigned& unassigned = unassigned_[id];
  // A watch can lag. Old news of an owner makes its own write fail, but not those of its children.
  if (unassigned.read_at < last_added) {
    return owner.failures > 0 ? OwnerStep::kProceed : OwnerStep::kReadFirst;
  }
  unassigned.children_ahead = 0;
  for (auto& [child_id, child] : followers_.Take(id)) {
    if (queue_.Find(child_id) != nullptr) continue;
    queue_.Offer(child_id.resource, std::move(child), owner.lane());
    queue_.Requeue(*queue_.Find(child_id));
    ahead_of_[child_id] = id;
    ++unassigned.children_ahead;
  }
  if (unassigned.children_ahead == 0) return OwnerStep::kProceed;
  queue_.Wait(owner, ItemState::kAwaitingChildren, kMaxWaitForChildren, owner.lane());
  return OwnerStep::kWaiting;
}

std::optional<std::string> Families::ShardToFenceFirst(const Item& child) const {
  const RingView& ring = context_.ring();
  const absl::string_view shard = ShardOf(ring, child.object());
  if (shard.empty() || ring.IsAvailable(shard)) return std::nullopt;
  // With an objectSelector, only the owner can tell whether there is anything to fence for.
  if (!ring.spec().object_selector.requirements.empty()) return std::nullopt;
  const std::optional<ObjectId> owner = context_.site().OwnerOf(child.object());
  if (!owner || UnassignedOwner(*owner) != nullptr) return std::nullopt;
  return std::string(shard);
}

bool Families::ReadOwnerFirst(Item& child, OwnerReads::OnFailure on_failure) {
  const std::optional<ObjectId> owner = context_.site().OwnerOf(child.object());
  if (!owner || UnassignedOwner(*owner) != nullptr || reads_.IsFresh(*owner, child)) return false;
  reads_.Fetch(*owner, child, std::move(on_failure));
  return true;
}

std::optional<Decision> Families::DecideChild(Item& child) {
  const std::optional<ObjectId> owner_id = context_.site().OwnerOf(child.object());
  if (!owner_id) return context_.site().Decide(child.id().resource, child.object());
  if (const Item* owner = UnassignedOwner(*owner_id)) return GoAheadOrWait(child, *owner);
  return FollowOwner(child, *owner_id);
}

const Item* Families::UnassignedOwner(const ObjectId& id) const {
  const Item* owner = queue_.Find(id);
  return owner != nullptr && ShardOf(context_.ring(), owner->object()).empty() ? owner : nullptr;
}

std::optional<Decision> Families::GoAheadOrWait(Item& child, const Item& owner) {
  const auto ahead = ahead_of_.find(child.id());
  if (owner.state() != ItemState::kAwaitingChildren || ahead == ahead_of_.end() ||
      ahead->second != owner.id()) {
    OnHeldUp(child);
    AwaitOwner(child, owner.id());
    return std::nullopt;
  }
  ObjectMeta assigned = owner.object();
  const std::string& key = context_.ring().keys().shard;
  std::erase_if(assigned.labels, [&](const auto& label) { return label.first == key; });
  assigned.labels.emplace_back(key, context_.DecideMain(owner.id().resource, assigned).to);
  return context_.site().Decide(child.id().resource, child.object(), &assigned);
}

std::optional<Decision> Families::FollowOwner(Item& child, const ObjectId& owner_id) {
  const ObjectMeta* owner = reads_.Get(owner_id);
  Decision decision = context_.site().Decide(child.id().resource, child.object(), owner);
  if (owner == nullptr) return decision;
  if (decision.reason == Reason::kNotSelected) followers_.NotePassedOver(*owner);
  if (decision.reason != Reason::kOwnerUnassigned) return decision;

  // The watch has not shown the owner yet, so the child brings it along.
  if (queue_.Offer(owner_id.resource, *owner, child.lane())) OnChanged(owner_id);
  AwaitOwner(child, owner_id);
  return std::nullopt;
}

void Families::AwaitOwner(Item& child, const ObjectId& owner) {
  SHARDER_ASSERT(queue_.Find(owner) != nullptr);
  queue_.Wait(child, ItemState::kAwaitingOwner, waiting_[owner]);
}

void Families::OnRead(const ObjectId& id, const ObjectMeta& object, Instant sent) {
  if (ShardOf(context_.ring(), object).empty()) unassigned_[id].read_at = sent;
}

void Families::OnOwnerWritten(const ObjectId& id, const ObjectMeta& owner, uint64_t asked) {
  reads_.Invalidate(id);
  // The reply to our own write is as good as a read.
  if (waiting_.contains(id)) reads_.Remember(id, owner, asked);
  if (followers_.TakePassedOver(owner)) context_.listener.OnOwnerSelected(owner.ns);
}

// A child that has joined an owner which is yet to move will have to move again.
void Families::OnChildWritten(const ObjectId& id, const ObjectMeta& child,
                              const std::string& shard) {
  if (shard == HomeOfChild(id.resource, child) || context_.ring().spec().paused) return;
  if (const std::optional<ObjectId> owner = context_.site().OwnerOf(child)) {
    followers_.Add(*owner, id.resource, child, context_.env.Now());
  }
  context_.listener.OnMisplaced();
}

void Families::OnHeldUp(const Item& item) {
  const auto ahead = ahead_of_.extract(item.id());
  Item* owner = ahead.empty() ? nullptr : queue_.Find(ahead.mapped());
  if (owner == nullptr || owner->state() != ItemState::kAwaitingChildren) return;
  size_t& children_ahead = unassigned_[owner->id()].children_ahead;
  SHARDER_ASSERT(children_ahead > 0);
  if (--children_ahead == 0) queue_.Requeue(*owner);
}

void Families::OnLeaving(const Item& item) {
  OnHeldUp(item);
  while (Item* child = PopWaitingChild(item.id())) queue_.Requeue(*child);
  waiting_.erase(item.id());
  unassigned_.erase(item.id());
}

Item* Families::PopWaitingChild(const ObjectId& owner) {
  const auto found = waiting_.find(owner);
  return found == waiting_.end() ? nullptr : queue_.Pop(found->second);
}

void Families::OnChildSwept(size_t resource, ObjectMeta child) {
  const bool at_home = ShardOf(context_.ring(), child) == HomeOfChild(resource, child);
  // While owners are held away from their home, a child that is at home may be apart from its own.
  if (at_home && !HoldsOwners(context_.ring())) return;
  const std::optional<ObjectId> owner = context_.site().OwnerOf(child);
  if (owner && followers_.Add(*owner, resource, child, context_.env.Now())) return;
  if (!at_home) queue_.Offer(resource, std::move(child), Lane::kDrain);
}

void Families::OnOwnerSwept(const ObjectId& id, const Decision& decision) {
  if (decision.awaits_handover()) return followers_.Confirm(id);
  for (auto& [child_id, child] : followers_.Take(id)) {
    if (ShardOf(context_.ring(), child) == decision.from) continue;
    queue_.Offer(child_id.resource, std::move(child), Lane::kDrain);
  }
}

void Families::OnSweepEnd() {
  for (auto& [id, child] : followers_.TakeUnconfirmed()) {
    queue_.Offer(id.resource, std::move(child), Lane::kDrain);
  }
}

// Where a child will be once its owner is in place.
std::string Families::HomeOfChild(size_t resource, const ObjectMeta& child) const {
  const Site& site = context_.site();
  absl::string_view pin;
  if (const std::optional<ObjectId> owner = pins_.empty() ? std::nullopt : site.OwnerOf(child)) {
    if (const auto found = pins_.find(*owner); found != pins_.end()) pin = found->second;
  }
  return HomeOf(site.ring(), site.KeyOf(resource, child), pin);
}

}  // namespace sharder
