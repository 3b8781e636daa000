// The half of FamilyMoves that finds the members of many heads with one search.
#include <algorithm>
#include <functional>
#include <utility>

#include "absl/algorithm/container.h"
#include "sharder/assign/family/family_moves.h"
#include "sharder/base/backoff.h"
#include "sharder/base/text.h"
#include "sharder/protocol/family.h"

namespace sharder {
namespace {

// These bound our memory.
constexpr size_t kMaxMembers = 6'000;
constexpr size_t kMaxWholeMembers = 2'500;

constexpr absl::Duration kBetweenSearches = absl::Milliseconds(250);
constexpr absl::Duration kMaxWaitForWrites = absl::Seconds(10);
// Another sharder may have assigned a head since, with no news of it on our watch.
constexpr absl::Duration kHeadReadLifetime = absl::Seconds(5);

}  // namespace

void FamilyMoves::BeginSearch() {
  const Instant now = context_.env.Now();
  Instant due = Instant::Future();
  size_t wanted = 0;
  size_t under_way = 0;
  for (const auto& [head, move] : moves_) {
    if (move.phase == Phase::kWanted) {
      due = std::min(due, move.due);
      ++wanted;
    } else if (!IsStuck(move) && (move.phase != Phase::kMoving || move.awaited > 0)) {
      ++under_way;
    }
  }
  // A search costs as much for one family as for many, so it waits while there is more to write.
  if (wanted == 0) return;
  if (under_way > wanted) due = due + kMaxWaitForWrites;
  due = std::max(due, next_search_);
  if (now < due) return advance_.RingBy(due);

  std::set<std::string> namespaces;
  for (auto& [head, move] : moves_) {
    // Those that are still gathering have let go too, and come along.
    if (move.phase != Phase::kWanted || move.due > now + kGatherHeads) continue;
    move.phase = Phase::kSearching;
    if (move.decision.needs_fence) move.dead_shards.insert(move.decision.from);
    namespaces.insert(head.ns);
  }
  first_in_search_ = nullptr;
  search_ = std::make_unique<MemberSearch>(
      context_, std::move(namespaces),
      MemberSearch::Callbacks{.on_object = std::bind_front(&FamilyMoves::OnFound, this),
                              .on_done = std::bind_front(&FamilyMoves::OnSearchEnd, this)});
  advance_.RingWithin(kFenceRequestPeriod);
}

bool FamilyMoves::OnFound(size_t resource, const ObjectMeta& object, const ObjectId& controller) {
  const size_t controller_uid = Fingerprint(OwnerUidOf(object));
  Move* move = nullptr;
  const Member* owner = nullptr;
  if (const auto head = moves_.find(controller); head != moves_.end()) {
    if (head->second.uid == OwnerUidOf(object)) move = &head->second;
  } else if (const auto member = members_.find(controller); member != members_.end()) {
    owner = &member->second;
    if (owner->uid == controller_uid) move = owner->move;
  }
  if (move == nullptr || move->phase != Phase::kSearching) return false;
  const ObjectId id = ObjectId::Of(resource, object);
  if (id == *move->head || object.uid == move->stranger) return false;
  const Decision decision =
      DecideMember(context_.site(), resource, object,
                   OwnerBoundFor(owner != nullptr ? owner->to : move->decision.destination()));
  if (!decision.with_owner) return false;

  if (const auto known = members_.find(id); known != members_.end()) {
    if (known->second.move == move) return false;
    SetBack(*known->second.move);
  }
  if (first_in_search_ == nullptr) first_in_search_ = move;
  if (members_.size() >= kMaxMembers && move != first_in_search_) {
    Restart(*move, absl::ZeroDuration());
    return false;
  }
  // It had set out by itself.
  if (IsHead(id)) {
    Cancel(id);
    Item* item = queue_.Find(id);
    if (item != nullptr && item->state() == ItemState::kAwaitingFamily) queue_.Requeue(*item);
  }

  move->had_members = true;
  const Place place = PlaceOf(decision);
  const bool whole = place != Place::kArrived && members_.size() < kMaxWholeMembers;
  const uint32_t level = owner != nullptr ? owner->level + 1 : 0;
  if (move->levels.size() == level) move->levels.emplace_back();
  move->levels[level].push_back(
      members_
          .try_emplace(id, Member{.move = move,
                                  .object = {context_.ring(), object, whole},
                                  .to = decision.destination(),
                                  .uid = Fingerprint(object.uid),
                                  .controller = controller_uid,
                                  .level = level,
                                  .place = place})
          .first);
  if (decision.needs_fence) move->dead_shards.insert(decision.from);
  return true;
}

void FamilyMoves::OnSearchEnd(const absl::Status& status) {
  const Instant now = context_.env.Now();
  for (auto& [head, move] : moves_) {
    if (move.phase != Phase::kSearching) continue;
    move.failure = status;
    if (!status.ok()) {
      Restart(move,
              Backoff(absl::Seconds(1), absl::Seconds(15)).Delay(context_.env, move.setbacks++));
      continue;
    }
    const bool all_free = absl::c_all_of(move.levels, [](const auto& level) {
      return absl::c_all_of(level,
                            [](auto member) { return member->second.place >= Place::kFree; });
    });
    if (all_free && !move.decision.in_drain()) {
      move.phase = Phase::kMoving;
      move.level = move.levels.size();
      move.last_arrival = now;  // Of those that were there already.
      if (!move.levels.empty() && now > move.head_read + kHeadReadLifetime) RereadHead(move);
    } else {
      move.phase = Phase::kDraining;
      move.head_written = false;
    }
  }
  next_search_ = now + kBetweenSearches;
  advance_.RingSoon();
  search_.reset();
}

}  // namespace sharder
