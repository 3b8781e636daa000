#include "sharder/assign/family/family_moves.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/assert.h"
#include "sharder/base/backoff.h"
#include "sharder/base/text.h"
#include "sharder/protocol/decide.h"
#include "sharder/protocol/family.h"

namespace sharder {
namespace {

// These bound our memory. Moves that are stuck count only towards the second, so that they do not
// keep others from starting.
constexpr size_t kMaxHeads = 1'000;
constexpr size_t kMaxStuckHeads = 8'000;
// With so many under way, members that a list shows are passed over; with so few, listed again.
constexpr size_t kManyHeads = kMaxHeads / 2;
constexpr size_t kFewHeads = kMaxHeads / 10;
constexpr size_t kMaxMembersQueued = 200;  // Of each resource.

// The lane of all writes that a move makes. It is otherwise unused in such a ring.
constexpr Lane kMemberLane = Lane::kFailoverChildren;

constexpr absl::Duration kAdvanceDelay = absl::Milliseconds(5);

// These waits are of an object that was not known to be in a move.
bool WaitsByItself(ItemState state) {
  return state == ItemState::kAwaitingOwner || state == ItemState::kLeftAlone ||
         state == ItemState::kAwaitingBudget || state == ItemState::kAwaitingRoom;
}

}  // namespace

FamilyMoves::FamilyMoves(Families::Parts parts)
    : context_(parts.context),
      queue_(parts.queue),
      membership_(parts.membership),
      drains_(parts.drains),
      advance_(parts.context.env, [this] { Advance(); }) {}

Step FamilyMoves::Lead(Item& head, const Decision& decision, const std::string& stranger) {
  const auto found = moves_.find(head.id());
  if (found == moves_.end()) return Begin(head, decision, stranger);
  Move& move = found->second;
  if (std::exchange(move.head_left_watch, false)) {
    queue_.MarkStale(head);
    return {Step::Kind::kRead};
  }
  const bool same_goal = move.uid == head.object().uid && move.stranger == stranger &&
                         move.decision.destination() == decision.destination();
  const bool same_start =
      move.decision.action == decision.action && move.decision.from == decision.from;
  // Its own acknowledgement may come before those of its members.
  const bool draining = move.phase == Phase::kDraining || move.phase == Phase::kAwaitingAcks;
  const bool begins = !std::exchange(move.begun, true);
  const bool acknowledged = draining && move.head_written && decision.action == Action::kAssign;
  const bool been_away = std::exchange(move.head_changed, false) && !draining;
  // The next search leaves out one that may have been dropped as a member.
  if (move.had_members && move.stranger != stranger) context_.listener.OnDropped();
  move.uid = head.object().uid;
  move.stranger = stranger;
  move.decision = decision;
  move.wants_head_read = false;
  if (begins || been_away || !same_goal || !(same_start || acknowledged))
    Restart(move, kGatherHeads);
  advance_.RingWithin(kAdvanceDelay);

  const bool drain_is_due = move.phase == Phase::kDraining && decision.action == Action::kDrain;
  if (move.phase == Phase::kDone || drain_is_due) return Step::Act(decision);
  queue_.Wait(head, ItemState::kAwaitingFamily, heads_);
  return {Step::Kind::kWaiting};
}

Step FamilyMoves::Begin(Item& head, const Decision& decision, const std::string& stranger) {
  if (CountUnderWay() >= kMaxHeads && head.lane() != kMemberLane) {
    queue_.Wait(head, ItemState::kAwaitingRoom, awaiting_room_);
    return {Step::Kind::kWaiting};
  }
  const auto entry = moves_.try_emplace(head.id()).first;
  entry->second = {.head = &entry->first,
                   .uid = head.object().uid,
                   .stranger = stranger,
                   .decision = decision,
                   .due = Instant::Future(),
                   .head_read = context_.env.Now()};
  if (decision.action == Action::kDrain) return Lead(head, decision, stranger);
  // Old news of a head would make its own write fail, but not those of its members. The move starts
  // with the turn after a read that has succeeded.
  queue_.MarkStale(head);
  return {Step::Kind::kRead};
}

std::optional<Step> FamilyMoves::Follow(Item& item) {
  const auto found = members_.find(item.id());
  if (found == members_.end()) return std::nullopt;
  Member& member = found->second;
  Move& move = *member.move;
  const ObjectMeta& object = item.object();
  const Decision decision =
      DecideMember(context_.site(), item.id().resource, object, OwnerBoundFor(member.to));
  const Place place = PlaceOf(decision);
  const bool as_expected = Fingerprint(object.uid) == member.uid &&
                           Fingerprint(OwnerUidOf(object)) == member.controller &&
                           decision.in_ring() && decision.destination() == member.to;
  // Whoever has moved it since the search may have taken its children along.
  const bool elsewhere = !decision.from.empty() && decision.from != member.object.shard() &&
                         decision.from != member.to;
  if (!as_expected || elsewhere || (move.phase == Phase::kMoving && place < Place::kFree)) {
    SetBack(move);
    return std::nullopt;
  }

  if (member.turn != Turn::kNone) {
    if (place == (move.phase == Phase::kDraining ? Place::kHeld : Place::kFree)) {
      return Step::Act(decision);
    }
    EndTurn(member, place);
  } else if (member.place == Place::kDraining && place >= Place::kFree) {
    member.place = place;
    if (move.phase == Phase::kAwaitingAcks) --move.awaited;
    advance_.RingWithin(kAdvanceDelay);
  }
  // If the head never acknowledges, these are what shows that the family has stalled.
  const bool stranded = !context_.ring().IsAvailable(decision.from) && move.decision.in_drain();
  if (!stranded) return Step{Step::Kind::kDrop};
  return Step::Act({Action::kWait, Reason::kOwnerUnassigned, decision.from, decision.to});
}

bool FamilyMoves::PassOver(const Item& item) {
  if (item.lane() != Lane::kFailover || CountUnderWay() < kManyHeads || IsHead(item.id())) {
    return false;
  }
  passed_over_.insert(item.id().resource);
  return true;
}

bool FamilyMoves::LeaveToSearch(const ObjectId& head, size_t resource, bool direct) {
  const auto found = moves_.find(head);
  if (found == moves_.end() || found->second.phase != Phase::kWanted) return false;
  found->second.had_members = true;
  if (!direct) found->second.to_list_again.insert(resource);
  return true;
}

void FamilyMoves::Cancel(const ObjectId& head) {
  const auto found = moves_.find(head);
  if (found == moves_.end()) return;
  DropMembers(found->second);
  passed_over_.merge(found->second.to_list_again);
  if (first_in_search_ == &found->second) first_in_search_ = nullptr;
  moves_.erase(found);
  advance_.RingWithin(kAdvanceDelay);
}

void FamilyMoves::Reconsider() {
  if (std::exchange(view_, context_.site().view) == context_.site().view) return;
  for (auto& [head, move] : moves_) {
    const auto is_back = [this](const auto& shard) { return context_.ring().IsAvailable(shard); };
    if (absl::c_any_of(move.dead_shards, is_back)) Restart(move, kGatherHeads);
  }
  queue_.Release(heads_);
}

std::string FamilyMoves::WhyWaiting(const Item& head) const {
  const Move& move = moves_.at(head.id());
  if (!move.failure.ok()) {
    return absl::StrCat("its children cannot be found: ",
                        Printable(Truncated(move.failure.message(), 400)));
  }
  for (const auto& level : move.levels) {
    for (const Members::iterator entry : level) {
      const auto& [id, member] = *entry;
      if (!member.held_up && member.place != Place::kDraining) continue;
      const std::string name = context_.site().Describe(id);
      if (member.held_up) return absl::StrCat("it waits for ", name, ", which cannot be written");
      return absl::StrCat("it waits for shard ", Quoted(member.object.shard()),
                          " to acknowledge the drain of ", name,
                          "; check that the shard handles drains of that resource");
    }
  }
  return "its children move first; if that takes too long, lower spec.childrenLeadTime";
}

void FamilyMoves::OnChanged(const ObjectId& id) {
  if (const auto head = moves_.find(id); head != moves_.end()) head->second.head_changed = true;
}

void FamilyMoves::OnRead(const ObjectId& id, Instant sent) {
  if (const auto head = moves_.find(id); head != moves_.end()) head->second.head_read = sent;
}

// Another sharder may have given it a live shard, from which its children must not be taken.
void FamilyMoves::OnLeftWatch(const ObjectId& id) {
  if (const auto head = moves_.find(id); head != moves_.end()) {
    head->second.head_left_watch = head->second.wants_head_read;
  }
  const auto found = members_.find(id);
  if (found == members_.end()) return;
  const Member& member = found->second;
  const bool may_have_children = member.level + 1 < member.move->levels.size();
  if (member.place == Place::kFree && member.turn == Turn::kNone && may_have_children &&
      context_.site().IsMain(id.resource)) {
    SetBack(*member.move);
  }
}

void FamilyMoves::OnWritten(const Item& item, const Decision& decision) {
  advance_.RingWithin(kAdvanceDelay);
  if (const auto head = moves_.find(item.id()); head != moves_.end()) {
    head->second.head_written = true;
    head->second.head_held_up = false;
    if (decision.action != Action::kDrain) Cancel(item.id());
    return;
  }
  const auto found = members_.find(item.id());
  if (found == members_.end()) return;
  Member& member = found->second;
  if (decision.destination() != member.to) return SetBack(*member.move);
  const bool drain = decision.action == Action::kDrain;
  // The reply to a drain can come after its acknowledgement, and after the member's level has
  // begun.
  if (member.turn == Turn::kNone || (drain && member.move->phase == Phase::kMoving)) return;
  EndTurn(member, drain ? Place::kDraining : Place::kArrived);
}

void FamilyMoves::OnHeldUp(const Item& item) {
  if (const auto head = moves_.find(item.id()); head != moves_.end()) {
    head->second.head_held_up = item.failures > 0;
    return advance_.RingWithin(kAdvanceDelay);
  }
  const auto found = members_.find(item.id());
  if (found == members_.end() || found->second.turn != Turn::kAwaited) return;
  advance_.RingWithin(kAdvanceDelay);
  Member& member = found->second;
  Move& move = *member.move;
  if (item.failures == 0) return;
  if (move.phase == Phase::kMoving && !context_.ring().spec().children_lead_time) {
    member.turn = Turn::kExcused;
    --move.awaited;
  } else if (!std::exchange(member.held_up, true)) {
    ++move.held_up;
  }
}

void FamilyMoves::OnLeaving(const Item& item) {
  if (const auto member = members_.find(item.id()); member != members_.end()) {
    // It may be gone, or only out of sight.
    if (member->second.turn == Turn::kAwaited) SetBack(*member->second.move);
    return;
  }
  const auto found = moves_.find(item.id());
  if (found == moves_.end()) return;
  const Move& move = found->second;
  // A head that has been drained is out of the queue until its acknowledgement.
  if (move.head_written && move.decision.in_drain()) return;
  // Members that were dropped have counted on this move.
  if (move.had_members && !move.decision.in_drain()) context_.listener.OnDropped();
  Cancel(item.id());
}

FamilyMoves::Place FamilyMoves::PlaceOf(const Decision& decision) {
  if (decision.action == Action::kDrain) return Place::kHeld;
  if (decision.reason == Reason::kDraining) return Place::kDraining;
  return decision.writes() ? Place::kFree : Place::kArrived;
}

bool FamilyMoves::IsStuck(const Move& move) {
  return move.phase == Phase::kAwaitingAcks || move.head_held_up ||
         (move.awaited > 0 && move.held_up == move.awaited);
}

void FamilyMoves::Restart(Move& move, absl::Duration delay) {
  DropMembers(move);
  move.phase = Phase::kWanted;
  move.due = context_.env.Now() + delay;
  advance_.RingWithin(kAdvanceDelay);
}

void FamilyMoves::SetBack(Move& move) {
  Restart(move, Backoff(kGatherHeads, absl::Seconds(15)).Delay(context_.env, move.setbacks++));
  // What has changed for a member may have changed for its head too.
  if (Item* head = queue_.Find(*move.head); head && head->state() == ItemState::kAwaitingFamily) {
    queue_.Requeue(*head);
  }
}

void FamilyMoves::DropMembers(Move& move) {
  for (const auto& level : move.levels) {
    for (const Members::iterator member : level) members_.erase(member);
  }
  move.levels = {};
  move.dead_shards.clear();
  move.level = move.awaited = move.held_up = 0;
}

void FamilyMoves::EndTurn(Member& member, Place place) {
  member.place = place;
  // Another sharder may have written it only just.
  member.move->last_arrival = context_.env.Now();
  if (std::exchange(member.turn, Turn::kNone) == Turn::kAwaited) --member.move->awaited;
  if (std::exchange(member.held_up, false)) --member.move->held_up;
  advance_.RingWithin(kAdvanceDelay);
}

void FamilyMoves::Advance() {
  size_t stuck = 0;
  for (auto next = moves_.begin(); next != moves_.end();) {
    Move& move = (next++)->second;
    Advance(move);
    if (move.phase == Phase::kWanted && queue_.Find(*move.head) == nullptr) {
      Cancel(ObjectId(*move.head));  // Its acknowledgement will start another.
    } else if (IsStuck(move)) {
      ++stuck;
      drains_.NoteHeldUp(*move.head);
    }
  }
  stuck_ = std::min(stuck, kMaxStuckHeads);
  if (CountUnderWay() < kMaxHeads) queue_.Release(awaiting_room_, kMaxHeads - CountUnderWay());
  if (CountUnderWay() < kFewHeads) {
    for (const size_t resource : std::exchange(passed_over_, {})) {
      context_.listener.OnStraysWanted(resource);
    }
  }
  OfferMembers();
  KeepFences();
  if (search_ == nullptr) BeginSearch();
}

void FamilyMoves::Advance(Move& move) {
  if (move.phase == Phase::kDraining) Drain(move);
  if (move.phase == Phase::kAwaitingAcks) {
    // The members may have created more before they let go.
    const bool all_free = move.awaited == 0 && !move.decision.in_drain();
    if (all_free || context_.env.Now() >= move.due) return Restart(move, absl::ZeroDuration());
    advance_.RingBy(move.due);
  }
  if (move.phase == Phase::kMoving && !move.wants_head_read) MoveLevels(move);
}

// Its next turn follows the read.
void FamilyMoves::RereadHead(Move& move) {
  Item* head = queue_.Find(*move.head);
  if (head == nullptr) return;
  move.wants_head_read = true;
  queue_.MarkStale(*head);
  WakeHead(move);
}

void FamilyMoves::Drain(Move& move) {
  if (move.decision.action == Action::kDrain && !move.head_written) return WakeHead(move);
  while (move.awaited == 0 && move.level < move.levels.size()) {
    BeginLevel(move, move.level++, Place::kHeld);
  }
  if (move.awaited > 0) return;
  move.phase = Phase::kAwaitingAcks;
  move.due = context_.env.Now() +
             Backoff(absl::Seconds(5), absl::Minutes(1)).Delay(context_.env, move.setbacks++);
  for (const auto& level : move.levels) {
    move.awaited += static_cast<size_t>(absl::c_count_if(
        level, [](Members::iterator member) { return member->second.place == Place::kDraining; }));
  }
}

void FamilyMoves::MoveLevels(Move& move) {
  const absl::Duration lead = context_.ring().spec().children_lead_time.value_or(absl::Duration());
  while (move.awaited == 0) {
    const bool has_writes =
        move.level == 0 ? move.decision.writes()
                        : absl::c_any_of(move.levels[move.level - 1], [](Members::iterator member) {
                            return member->second.place == Place::kFree;
                          });
    const bool has_children = move.level < move.levels.size();
    if (has_writes && has_children && context_.env.Now() < move.last_arrival + lead) {
      return advance_.RingBy(move.last_arrival + lead);
    }
    if (move.level == 0) {
      move.phase = Phase::kDone;
      return WakeHead(move);
    }
    BeginLevel(move, --move.level, Place::kFree);
  }
}

void FamilyMoves::BeginLevel(Move& move, size_t level, Place place) {
  for (const Members::iterator entry : move.levels[level]) {
    if (entry->second.place != place) continue;
    entry->second.turn = Turn::kAwaited;
    ++move.awaited;
    to_offer_[entry->first.resource].push_back(entry->first);
  }
}

void FamilyMoves::WakeHead(const Move& move) {
  Item* head = queue_.Find(*move.head);
  if (head != nullptr && head->state() == ItemState::kAwaitingFamily) {
    queue_.Requeue(*head, kMemberLane);
  }
}

void FamilyMoves::OfferMembers() {
  for (auto& [resource, ids] : to_offer_) {
    for (; !ids.empty() && queue_.load(resource, kMemberLane) < kMaxMembersQueued;
         ids.pop_front()) {
      const auto found = members_.find(ids.front());
      if (found == members_.end() || found->second.turn != Turn::kAwaited) continue;
      ListedObject& listed = found->second.object;
      if (!queue_.Offer(resource, listed.Take(context_.ring(), ids.front()), kMemberLane)) {
        Item& item = *queue_.Find(ids.front());
        if (WaitsByItself(item.state())) {
          queue_.Requeue(item, kMemberLane);
        }
      }
    }
    if (!ids.empty()) advance_.RingWithin(kFenceRequestPeriod);
  }
}

// A shard that came back in mid-move would find an owner without its children. So a search and the
// lead time count as progress, and only a member that cannot be written lets the fence run out.
void FamilyMoves::KeepFences() {
  if (moves_.empty()) return;
  const Instant now = context_.env.Now();
  if (now < next_fence_request_) return advance_.RingBy(next_fence_request_);
  std::map<std::string, bool> progress;  // By shard.
  for (const auto& [head, move] : moves_) {
    if (move.phase != Phase::kSearching && move.phase != Phase::kMoving) continue;
    const bool on_course = move.awaited == 0 && move.failure.ok();
    for (const std::string& shard : move.dead_shards) progress[shard] |= on_course;
  }
  for (const auto& [shard, on_course] : progress) {
    if (context_.ring().IsAvailable(shard)) continue;
    if (on_course) membership_.NoteProgress(shard, context_.site().cluster);
    membership_.RequestFence(shard, context_.site().cluster);
  }
  if (progress.empty()) return;
  next_fence_request_ = now + kFenceRequestPeriod;
  advance_.RingBy(next_fence_request_);
}

}  // namespace sharder
