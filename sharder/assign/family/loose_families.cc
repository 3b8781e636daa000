#include "sharder/assign/family/loose_families.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

constexpr absl::Duration kMaxWaitForChildren = absl::Seconds(2);

using Note = OwnerNotes::Note;

}  // namespace

Step LooseFamilies::TakeTurn(Item& item) {
  if (!context_.site().IsMain(item.id().resource)) return TakeChildsTurn(item);
  Decision decision = context_.DecideMain(item.id().resource, item.object());
  return decision.action == Action::kAssign ? SendChildrenAhead(item, std::move(decision))
                                            : Step::Act(std::move(decision));
}

Step LooseFamilies::AfterWrite(Item& item, const Decision& decision) {
  if (context_.site().IsMain(item.id().resource)) {
    return Step::Act(context_.DecideMain(item.id().resource, item.object()));
  }
  OnChildWritten(item, decision.to);
  return {Step::Kind::kDrop};
}

Step LooseFamilies::SendChildrenAhead(Item& owner, Decision assignment) {
  const ObjectId& id = owner.id();
  if (const std::optional<std::string> shard = followers_.TakeExpected(id, owner.object().uid)) {
    unassigned_[id].children_ahead = 0;
    unassigned_[id].searches = CountControlled();
    context_.listener.OnChildrenWanted(id, *shard);
    queue_.Wait(owner, ItemState::kAwaitingChildren, kMaxWaitForChildren, owner.lane());
    return {Step::Kind::kWaiting};
  }
  const Instant last_added = followers_.LastAdded(id);
  if (last_added == Instant::Past()) return Step::Act(std::move(assignment));
  Unassigned& unassigned = unassigned_[id];
  // A watch can lag. Old news of an owner makes its own write fail, but not those of its children.
  if (unassigned.read_at < last_added) {
    return owner.failures > 0 ? Step::Act(std::move(assignment)) : Step{Step::Kind::kRead};
  }
  unassigned.children_ahead = 0;
  unassigned.searches = 0;
  for (auto& [child_id, child] : followers_.Take(id)) {
    if (queue_.Find(child_id) != nullptr) continue;
    queue_.Offer(child_id.resource, child.Take(context_.ring(), child_id), owner.lane());
    queue_.Requeue(*queue_.Find(child_id));
    ahead_of_[child_id] = {id, child.shard()};
    ++unassigned.children_ahead;
  }
  if (unassigned.children_ahead == 0) return Step::Act(std::move(assignment));
  queue_.Wait(owner, ItemState::kAwaitingChildren, kMaxWaitForChildren, owner.lane());
  return {Step::Kind::kWaiting};
}

Step LooseFamilies::TakeChildsTurn(Item& child) {
  const Site& site = context_.site();
  const RingView& ring = site.ring();
  const std::optional<ObjectId> owner_id = site.OwnerOf(child.object());
  if (!owner_id) return Step::Act(site.Decide(child.id().resource, child.object()));
  if (const Item* owner = UnassignedOwner(*owner_id)) return GoAheadOrWait(child, *owner);
  if (std::optional<Decision> decision = DecideByKey(child, *owner_id))
    return Step::Act(*std::move(decision));

  // A fence comes before the read, so that the owner's label is still fresh when the move is sent.
  // But with an objectSelector, only the owner can tell whether there is anything to fence for.
  const std::string shard(ShardOf(ring, child.object()));
  if (!shard.empty() && !ring.IsAvailable(shard) &&
      ring.spec().object_selector.requirements.empty() && !RequestFence(shard)) {
    return {Step::Kind::kAwaitFence, {.from = shard}};
  }
  if (IsLeftOut(child, *owner_id)) return Step::Act({.reason = Reason::kNotSelected});
  if (reads_.IsFresh(*owner_id, child)) return FollowOwner(child, *owner_id);
  reads_.Fetch(*owner_id, child);
  return {Step::Kind::kWaiting};
}

const Item* LooseFamilies::UnassignedOwner(const ObjectId& id) const {
  const Item* owner = queue_.Find(id);
  return owner != nullptr && ShardOf(context_.ring(), owner->object()).empty() ? owner : nullptr;
}

Step LooseFamilies::GoAheadOrWait(Item& child, const Item& owner) {
  const auto ahead = ahead_of_.find(child.id());
  if (owner.state() != ItemState::kAwaitingChildren || ahead == ahead_of_.end() ||
      ahead->second.owner != owner.id() ||
      ahead->second.from != ShardOf(context_.ring(), child.object())) {
    OnHeldUp(child);
    AwaitOwner(child, owner.id());
    return {Step::Kind::kWaiting};
  }
  ObjectMeta assigned = owner.object();
  const std::string& key = context_.ring().keys().shard;
  std::erase_if(assigned.labels, [&](const auto& label) { return label.first == key; });
  const std::string shard = context_.DecideMain(owner.id().resource, assigned).to;
  assigned.labels.emplace_back(key, shard);
  unassigned_[owner.id()].children_sent_to = shard;
  owner_pins_[child.id()] = std::string(PinOf(context_.ring(), assigned));
  return Step::Act(context_.site().Decide(child.id().resource, child.object(), &assigned));
}

Step LooseFamilies::FollowOwner(Item& child, const ObjectId& owner_id) {
  const ObjectMeta* owner = reads_.Get(owner_id);
  Decision decision = context_.site().Decide(child.id().resource, child.object(), owner);
  if (owner == nullptr || !Controls(*owner, child.object())) {
    if (!decision.writes()) {
      notes_.Set(owner_id.resource, OwnerUidOf(child.object()), Note::kGone, Tick());
    }
    return Step::Act(std::move(decision));
  }
  if (decision.reason == Reason::kNotSelected) {
    notes_.Set(owner_id.resource, owner->uid, Note::kNotSelected, Tick());
    return Step::Act(std::move(decision));
  }
  NoteSelected(owner_id, *owner);
  owner_pins_[child.id()] = std::string(PinOf(context_.ring(), *owner));
  if (decision.reason != Reason::kOwnerUnassigned) return Step::Act(std::move(decision));

  // The watch has not shown the owner yet, so the child brings it along.
  if (queue_.Offer(owner_id.resource, *owner, child.lane())) OnChanged(owner_id);
  AwaitOwner(child, owner_id);
  return {Step::Kind::kWaiting};
}

// Each of its followers reads it, and so finds out where it is.
void LooseFamilies::OnHandedOver(const ObjectId& id) {
  reads_.Invalidate(id);
  if (!followers_.Has(id)) return;
  const std::optional<std::string> more_on = followers_.TakeExpected(id, followers_.OwnerUid(id));
  if (more_on) context_.listener.OnChildrenWanted(id, *more_on);
  ReleaseFollowers(id, "", Lane::kHandover);
}

void LooseFamilies::OnRead(const ObjectId& id, const ObjectMeta& object, Instant sent) {
  if (ShardOf(context_.ring(), object).empty()) unassigned_[id].read_at = sent;
}

void LooseFamilies::OnWritten(const Item& item, const Decision& /*decision*/,
                              const ObjectMeta& object, uint64_t asked) {
  // A sweep that has led to a write was not the last.
  if (item.lane() == Lane::kDrain) context_.listener.OnMisplaced();
  if (context_.site().IsMain(item.id().resource)) OnOwnerWritten(item.id(), object, asked);
}

void LooseFamilies::OnOwnerWritten(const ObjectId& id, const ObjectMeta& owner, uint64_t asked) {
  reads_.Invalidate(id, owner.resource_version);
  // The reply to our own write is as good as a read.
  if (HasWaitingChildren(id)) reads_.Remember(id, owner, asked);
  NoteSelected(id, owner);
  const Decision next = context_.DecideMain(id.resource, owner);
  // Placement or a pin may have changed after the children went ahead.
  if (const auto found = unassigned_.find(id); found != unassigned_.end()) {
    const std::string sent_to = std::exchange(found->second.children_sent_to, "");
    if (!sent_to.empty() && sent_to != next.from) context_.listener.OnChildrenWanted(id, sent_to);
  }
  if (next.action != Action::kLeave) return;
  const std::optional<std::string> more_on = followers_.TakeExpected(id, owner.uid);
  if (more_on && *more_on != next.from) context_.listener.OnChildrenWanted(id, *more_on);
  ReleaseFollowers(id, next.from, Lane::kHandover);
}

// A child that has joined an owner which is yet to move will have to move again.
void LooseFamilies::OnChildWritten(const Item& item, const std::string& shard) {
  const ObjectId& id = item.id();
  const ObjectMeta& child = item.object();
  if (shard == HomeOfChild(id.resource, child)) return;
  const std::optional<ObjectId> owner_id = context_.site().OwnerOf(child);
  if (!owner_id) return context_.listener.OnMisplaced();
  // A read that is still fresh says that the owner has not moved on meanwhile.
  const ObjectMeta* owner = reads_.IsFresh(*owner_id, item) ? reads_.Get(*owner_id) : nullptr;
  const Decision next =
      owner == nullptr ? Decision() : context_.DecideMain(owner_id->resource, *owner);
  const bool stays = owner != nullptr && next.action == Action::kLeave && next.from == shard;
  if (stays && !pins_.contains(*owner_id)) return;
  const bool remembered = followers_.Add(*owner_id, id.resource, child);
  if (!stays && !(remembered && next.reason == Reason::kDraining)) context_.listener.OnMisplaced();
}

void LooseFamilies::OnHeldUp(const Item& item) {
  const auto ahead = ahead_of_.extract(item.id());
  Item* owner = ahead.empty() ? nullptr : queue_.Find(ahead.mapped().owner);
  if (owner == nullptr || owner->state() != ItemState::kAwaitingChildren) return;
  size_t& children_ahead = unassigned_[owner->id()].children_ahead;
  if (children_ahead == 0) return;  // It has come back to wait for a search.
  if (--children_ahead == 0) queue_.Requeue(*owner);
}

void LooseFamilies::OnLeaving(const Item& item) {
  OnHeldUp(item);
  ReleaseWaitingChildren(item.id());
  // Another sharder has assigned the owner, and may not know of the children that we kept for it.
  const bool was_unassigned =
      unassigned_.erase(item.id()) > 0 || ShardOf(context_.ring(), item.object()).empty();
  if (was_unassigned && followers_.Has(item.id())) context_.listener.OnMisplaced();
  owner_pins_.erase(item.id());

  const size_t resource = item.id().resource;
  if (!context_.ring().IsAvailable(ShardOf(context_.ring(), item.object()))) return;
  const Decision last = context_.Decide(resource, item.object());
  if (last.reason == Reason::kShardAway || last.reason == Reason::kTargetAway) {
    context_.listener.OnShardAwaited();
  }
}

void LooseFamilies::OnChildSwept(size_t resource, ObjectMeta child) {
  const bool at_home = ShardOf(context_.ring(), child) == HomeOfChild(resource, child);
  // A child that is at home is apart from an owner that is held elsewhere.
  if (at_home && notes_.Find(OwnerUidOf(child)) != Note::kHeld) return;
  const std::optional<ObjectId> owner = context_.site().OwnerOf(child);
  if (owner && followers_.Add(*owner, resource, child)) return;
  if (!at_home) queue_.Offer(resource, std::move(child), Lane::kDrain);
}

bool LooseFamilies::WantsAllOwners(size_t resource) const {
  return notes_.Any(resource, Note::kNotSelected);
}

void LooseFamilies::OnOwnerSwept(const ObjectId& id, const ObjectMeta& owner,
                                 const Decision& decision, uint64_t began) {
  if (decision.reason == Reason::kNotSelected) {
    if (notes_.Find(owner.uid)) notes_.Set(id.resource, owner.uid, Note::kNotSelected, Tick());
    if (followers_.IsUnconfirmed(id, began) && followers_.OwnerUid(id) == owner.uid) {
      followers_.Take(id);
    }
    return;
  }
  NoteSelected(id, owner);
  if (!context_.ring().IsAvailable(decision.from)) return;
  if (decision.awaits_handover()) return followers_.Confirm(id);

  const bool unknown_pin = decision.reason == Reason::kPinned && !pins_.contains(id);
  if (!decision.writes() && (decision.from != decision.to || unknown_pin) &&
      CountControlled() > 0) {
    // This sweep has passed over those of its children that are at home.
    if (notes_.Set(id.resource, owner.uid, Note::kHeld, Tick())) context_.listener.OnMisplaced();
  }
  if (followers_.IsUnconfirmed(id, began) && followers_.OwnerUid(id) == owner.uid) {
    ReleaseFollowers(id, decision.from, Lane::kDrain);
  }
}

void LooseFamilies::OnResourceSwept(size_t resource, uint64_t began) {
  if (!context_.site().IsMain(resource)) return;
  notes_.Expire(resource, Note::kHeld, began);
  if (notes_.Expire(resource, Note::kNotSelected, began)) context_.listener.OnOrphansWanted();
  const RingView& ring = context_.ring();
  for (const ObjectId& owner : followers_.Unconfirmed(resource, began)) {
    const std::string uid = followers_.OwnerUid(owner);
    const bool gone = notes_.Find(uid) == Note::kGone;
    if (gone) notes_.Set(resource, uid, Note::kGone, Tick());
    const ApiResource& type = context_.site().api(resource);
    for (auto& [id, listed] : followers_.Take(owner)) {
      ObjectMeta child = listed.Take(ring, id);
      if (!child.controller) child.controller = {type.group, type.kind, owner.name, uid};
      if (gone && !context_.site().Decide(id.resource, child).writes()) continue;
      queue_.Offer(id.resource, std::move(child), Lane::kDrain);
    }
  }
  notes_.Expire(resource, Note::kGone, began);
}

void LooseFamilies::ForgetOwners(size_t resource) {
  for (const ObjectId& owner : followers_.Unconfirmed(resource, Tick())) followers_.Take(owner);
}

// The owner stays on `shard`, if that is known. Its followers on other live shards have nothing to
// wait for.
void LooseFamilies::ReleaseFollowers(const ObjectId& owner, const std::string& shard, Lane lane) {
  for (auto& [id, child] : followers_.Take(owner)) {
    if (child.shard() == shard || !context_.ring().IsAvailable(child.shard())) continue;
    queue_.Offer(id.resource, child.Take(context_.ring(), id), lane);
  }
}

// No watch shows again the children that were left alone while their owner was not selected.
void LooseFamilies::NoteSelected(const ObjectId& id, const ObjectMeta& owner) {
  if (notes_.Find(owner.uid) != Note::kNotSelected) return;
  notes_.Erase(owner.uid);
  context_.listener.OnChildrenWanted(id, "");
}

void LooseFamilies::ExpectMove(const ObjectId& id, const std::string& uid,
                               const std::string& shard) {
  if (CountControlled() == 0) return;
  if (!followers_.ExpectMore(id, uid, shard)) context_.listener.OnMisplaced();
}

void LooseFamilies::OnChildFound(const ObjectId& owner, size_t resource, const ObjectMeta& child) {
  const Item* item = queue_.Find(owner);
  const bool waits = item != nullptr && item->state() == ItemState::kAwaitingChildren;
  if (waits && followers_.Add(owner, resource, child)) return;
  queue_.Offer(resource, child, Lane::kHandover);
}

void LooseFamilies::OnSearchEnd(const ObjectId& owner) {
  Item* item = queue_.Find(owner);
  if (item == nullptr || item->state() != ItemState::kAwaitingChildren) return;
  size_t& searches = unassigned_[owner].searches;
  if (searches > 0 && --searches == 0) queue_.Requeue(*item);
}

// Where a child will be once its owner is in place.
std::string LooseFamilies::HomeOfChild(size_t resource, const ObjectMeta& child) const {
  const Site& site = context_.site();
  absl::string_view pin;
  if (const std::optional<ObjectId> owner = pins_.empty() ? std::nullopt : site.OwnerOf(child)) {
    if (const auto found = pins_.find(*owner); found != pins_.end()) pin = found->second.to;
  }
  // The watch of pins may not have shown a new owner yet.
  const auto read = owner_pins_.find(ObjectId::Of(resource, child));
  if (pin.empty() && read != owner_pins_.end()) pin = read->second;
  return HomeOf(site.ring(), site.KeyOf(resource, child), pin);
}

size_t LooseFamilies::CountControlled() const {
  const std::vector<SiteResource>& resources = context_.site().resources;
  return static_cast<size_t>(
      std::count_if(resources.begin(), resources.end(), [](const SiteResource& resource) {
        return resource.served && resource.spec.role != Role::kMain;
      }));
}

}  // namespace sharder
