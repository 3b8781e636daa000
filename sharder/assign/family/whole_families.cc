#include "sharder/assign/family/whole_families.h"

#include <optional>
#include <utility>

#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

// It has never had a shard, and so no shard has made children for it.
bool IsNew(const RingView& ring, const Item& item) {
  return item.lane() == Lane::kNew && ShardOf(ring, item.object()).empty() &&
         !IsBetweenShards(ring, item.object());
}

bool HasDrainedMembers(const Site& site) {
  for (size_t resource = 0; resource < site.resources.size(); ++resource) {
    if (site.IsMain(resource) && site.MayBeMember(resource)) return true;
  }
  return false;
}

}  // namespace

WholeFamilies::WholeFamilies(Parts parts, OwnerReads::OnFailure on_read_failure)
    : Families(parts, std::move(on_read_failure)), moves_(parts) {}

Step WholeFamilies::TakeTurn(Item& item) {
  if (std::optional<Step> step = moves_.Follow(item)) return *std::move(step);
  const Site& site = context_.site();
  const ObjectId& id = item.id();
  const std::optional<ObjectId> controller = site.ControllerOf(id.resource, item.object());
  if (!controller) return TakeOwnTurn(item, context_.Decide(id.resource, item.object()), "");
  if (!site.IsMain(id.resource) && IsLeftOut(item, *controller)) {
    split_.Clear(item.object());
    return Step::Act({.reason = Reason::kNotSelected});
  }
  NoteMember(id.resource, item.object());
  if (moves_.PassOver(item)) return {Step::Kind::kDrop};
  if (site.FollowsOwner(id.resource)) {
    if (const auto decision = DecideByKey(item, *controller)) return Step::Act(*decision);
  }

  auto ascent = ascents_.extract(id);
  const bool goes_on = !ascent.empty() && ascent.mapped().learnt == item.learnt();
  Lineage lineage =
      goes_on ? std::move(ascent.mapped().lineage) : Lineage(id.resource, item.object());
  while (const std::optional<ObjectId> next = lineage.Next(site)) {
    if (lineage.JoinsOwnerWhereItIs(site)) break;
    if (!reads_.IsFresh(*next, item)) {
      ascents_.try_emplace(id, Ascent{std::move(lineage), item.learnt()});
      reads_.Fetch(*next, item);
      return {Step::Kind::kWaiting};
    }
    lineage.Add(*next, reads_.Get(*next));
  }

  const std::vector<Lineage::Relative>& relatives = lineage.relatives();
  const std::vector<Decision> decisions = lineage.Decide(site);
  if (decisions.front().with_owner) return LeaveToHead(item, lineage, decisions);
  if (relatives.size() > 1 && site.IsMain(relatives[1].resource) && !decisions[1].in_ring()) {
    notes_.Set(relatives[1].resource, relatives[1].object.uid, OwnerNotes::Note::kNotSelected,
               Tick());
  }
  return TakeOwnTurn(item, decisions.front(), relatives.size() == 1 ? lineage.cycle_end() : "");
}

Step WholeFamilies::TakeOwnTurn(Item& item, const Decision& decision, const std::string& stranger) {
  if (decision.reason == Reason::kShardAway || decision.reason == Reason::kTargetAway) {
    context_.listener.OnShardAwaited();
  }
  if (!decision.moves()) split_.Clear(item.object());
  if (!NeedsMove(item, decision)) {
    if (decision.reason != Reason::kDraining) moves_.Cancel(item.id());
    return Step::Act(decision);
  }
  // The search must come after the last child that the old shard can create.
  if (decision.needs_fence && !RequestFence(decision.from)) {
    return {Step::Kind::kAwaitFence, decision};
  }
  if (decision.action == Action::kDrain && !drains_.TryBegin(item.id(), decision.from)) {
    return {Step::Kind::kAwaitBudget, decision};
  }
  return moves_.Lead(item, decision, stranger);
}

bool WholeFamilies::NeedsMove(const Item& item, const Decision& decision) const {
  const Site& site = context_.site();
  if (decision.reason == Reason::kDraining || !decision.in_ring()) return false;
  if (decision.action == Action::kDrain) return HasDrainedMembers(site);
  // A move that is called off brings back the members that have gone ahead.
  if (moves_.IsHead(item.id())) return site.ring().IsAvailable(decision.destination());
  return decision.writes() && site.MayHaveMembers(item.id().resource) && !IsNew(site.ring(), item);
}

Step WholeFamilies::LeaveToHead(Item& item, const Lineage& lineage,
                                const std::vector<Decision>& decisions) {
  moves_.Cancel(item.id());
  // If it had set out by itself, its head may need that much of the budget.
  drains_.End(item.id());
  const RingView& ring = context_.ring();
  const Decision& decision = decisions.front();
  if (ring.IsAvailable(decision.from)) {
    context_.listener.OnMisplaced();
    return {Step::Kind::kDrop};
  }

  size_t top = 1;
  while (decisions[top].with_owner) ++top;
  const Lineage::Relative& head = lineage.relatives()[top];
  const ObjectId head_id = ObjectId::Of(head.resource, head.object);
  if (moves_.LeaveToSearch(head_id, item.id().resource, top == 1)) return {Step::Kind::kDrop};
  // The watch has not shown the head yet, so a new object brings it along. It does so once, since
  // a head that leaves the queue at once hands the turn back to it.
  if (IsNew(ring, item) && !ring.IsAvailable(decisions[top].from) &&
      queue_.Find(head_id) == nullptr && context_.site().Concerns(head.resource, head.object) &&
      std::exchange(heads_brought_[item.id()], head.object.uid) != head.object.uid) {
    queue_.Offer(head.resource, head.object, Lane::kBacklog);
  }
  if (queue_.Find(head_id) != nullptr && (IsNew(ring, item) || moves_.IsHead(head_id))) {
    AwaitOwner(item, head_id);
    return {Step::Kind::kWaiting};
  }
  return Step::Act({Action::kWait, Reason::kOwnerUnassigned, decision.from, decision.to});
}

Step WholeFamilies::AfterWrite(Item& item, const Decision& decision) {
  const Site& site = context_.site();
  if (!site.ControllerOf(item.id().resource, item.object())) {
    return Step::Act(context_.Decide(item.id().resource, item.object()));
  }
  if (decision.action != Action::kDrain || decision.with_owner) return {Step::Kind::kDrop};
  return Step::Act({Action::kWait, Reason::kDraining, decision.from, decision.to});
}

void WholeFamilies::OnWritten(const Item& item, const Decision& decision, const ObjectMeta& object,
                              uint64_t asked) {
  reads_.Invalidate(item.id(), object.resource_version);
  // The reply to our own write is as good as a read.
  if (HasWaitingChildren(item.id())) reads_.Remember(item.id(), object, asked);
  if (context_.site().IsMain(item.id().resource)) NoteSelected(object);
  // A sweep checks what was moved.
  if (!IsNew(context_.ring(), item)) context_.listener.OnMisplaced();
  moves_.OnWritten(item, decision);
}

void WholeFamilies::OnLeaving(const Item& item) {
  ascents_.erase(item.id());
  heads_brought_.erase(item.id());
  moves_.OnLeaving(item);
  ReleaseWaitingChildren(item.id());
}

void WholeFamilies::OnChildSwept(size_t resource, ObjectMeta child) {
  const Site& site = context_.site();
  const ObjectId id = ObjectId::Of(resource, child);
  const std::optional<ObjectId> controller = site.ControllerOf(resource, child);
  split_.Add(site.ring(), child, controller ? &*controller : nullptr);
  if (site.IsMain(resource)) NoteSelected(child);
  if (controller) NoteMember(resource, child);
  if (moves_.IsMember(id)) return;

  const bool draining = site.IsMain(resource) && IsDraining(site.ring(), child);
  if (draining && drains_.Has(id)) drains_.Begin(id, std::string(ShardOf(site.ring(), child)));
  const bool in_doubt = controller ? draining || split_.IsSuspect(child)
                                   : site.Decide(resource, child).action != Action::kLeave;
  if (in_doubt) queue_.Offer(resource, std::move(child), Lane::kDrain);
}

void WholeFamilies::OnOwnerSwept(const ObjectId& /*id*/, const ObjectMeta& owner,
                                 const Decision& decision, uint64_t /*began*/) {
  if (!decision.in_ring()) return;
  NoteSelected(owner);
  if (context_.ring().IsAvailable(decision.from)) split_.Add(context_.ring(), owner, nullptr);
}

void WholeFamilies::OnSweepEnd() {
  if (split_.EndSweep()) context_.listener.OnMisplaced();
  if (std::exchange(undeclared_members_, false)) SetOwnersAtHome(false);
}

// An object of a main resource that is not listed both ways is taken for a root, until one is not.
void WholeFamilies::NoteMember(size_t resource, const ObjectMeta& member) {
  const Site& site = context_.site();
  if (!site.IsMain(resource) || site.resources[resource].spec.listed_both_ways) return;
  undeclared_members_ = true;
  SetOwnersAtHome(false);
  RecheckChildren(member.uid);
  context_.listener.OnHomesChanged();
}

// No watch shows again the children that were left alone while their owner was not selected.
void WholeFamilies::NoteSelected(const ObjectMeta& owner) {
  if (!notes_.Find(owner.uid)) return;
  notes_.Erase(owner.uid);
  context_.listener.OnOrphansWanted();
}

}  // namespace sharder
