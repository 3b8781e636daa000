// Takes whole families to another shard: finds the members, drains them, and labels them in order.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sharder/assign/family/families.h"
#include "sharder/assign/family/member_search.h"
#include "sharder/assign/queue/listed_object.h"
#include "sharder/base/alarm.h"

namespace sharder {

// A move belongs to its head, the topmost object of a family that has to move. The head waits in
// the queue, and its members join the queue only for their writes. Whatever does not go as expected
// starts the move again with a search, which is also all that a new leader does.
//
//   kWanted -> kSearching -> kMoving -> kDone
//      ^            |
//      |            v
//      +- kAwaitingAcks <- kDraining
class FamilyMoves {
 public:
  explicit FamilyMoves(Families::Parts parts);

  // The turn of a head. `stranger` is the uid of an object that it controls and that is no member.
  Step Lead(Item& head, const Decision& decision, const std::string& stranger);
  // The turn of any object; empty unless a move has a say in it.
  std::optional<Step> Follow(Item& item);
  // Whether an object with a controller is better dropped for now. In a large failover, nearly all
  // of those that a list shows would be read about only to be left to their head.
  bool PassOver(const Item& item);
  bool IsHead(const ObjectId& id) const { return moves_.contains(id); }
  bool IsMember(const ObjectId& id) const { return members_.contains(id); }
  // Whether a head has a search ahead of it, which will show all that it controls by then.
  // If so, a member of `resource` may be dropped. `direct` says that the head itself controls it.
  bool LeaveToSearch(const ObjectId& head, size_t resource, bool direct);
  void Cancel(const ObjectId& head);

  // As in Families.
  void Reconsider();
  std::string WhyWaiting(const Item& head) const;
  bool empty() const { return moves_.empty(); }
  void OnChanged(const ObjectId& id);
  void OnLeftWatch(const ObjectId& id);
  void OnRead(const ObjectId& id, Instant sent);
  void OnWritten(const Item& item, const Decision& decision);
  void OnHeldUp(const Item& item);
  void OnLeaving(const Item& item);

 private:
  enum class Phase {
    kWanted,        // It joins the first search after `due`.
    kSearching,     //
    kDraining,      // From the head down, so that no owner is at work without its children.
    kAwaitingAcks,  // Until `due` at most, because no watch shows that a member was deleted.
    kMoving,        // From the deepest level up. A level begins at `due`.
    kDone,          // Only the head is left.
  };
  enum class Place : uint8_t {
    kHeld,      // On a live shard that has to be asked to let go.
    kDraining,  // It has been asked.
    kFree,      // A write is all that it needs.
    kArrived,
  };
  enum class Turn : uint8_t {
    kNone,
    kAwaited,  // Its level waits for its write.
    kExcused,  // Its write keeps failing, and the ring promises no order.
  };

  struct Move;
  struct Member {
    Move* move;
    ListedObject object;
    std::string to;
    size_t uid;         // These two are hashes.
    size_t controller;  //
    uint32_t level;
    Place place;
    Turn turn = Turn::kNone;
    bool held_up = false;
  };
  using Members = std::map<ObjectId, Member>;

  struct Move {
    const ObjectId* head = nullptr;
    std::string uid;
    std::string stranger;
    Decision decision;  // The head's.
    Phase phase = Phase::kWanted;
    Instant due;
    int setbacks = 0;
    absl::Status failure;  // Of the last search.

    std::vector<std::vector<Members::iterator>> levels;  // From the head's children down.
    std::set<std::string> dead_shards;                   // Those that it takes objects from.
    // In kDraining, how many levels have begun; in kMoving, how many are yet to.
    size_t level = 0;
    size_t awaited = 0;  // The writes of the current level, or the acknowledgements.
    size_t held_up = 0;  // Those of the writes that are failing.
    Instant last_arrival;
    bool had_members = false;  // In any of its searches, or left to the next.
    // A search misses a dropped member if an owner in between has left the family since.
    std::set<size_t> to_list_again;
    // It may have been on another shard since its last turn, and its members with it.
    bool head_changed = false;
    bool head_written = false;
    bool head_held_up = false;  // Its own write is failing.
    bool begun = false;
    Instant head_read;             // When its last read was sent, or else its drain began.
    bool wants_head_read = true;   // Its next turn follows a read.
    bool head_left_watch = false;  // Meanwhile, so the reply may be older than that.
  };

  // Time for more heads to turn up and share the search.
  static constexpr absl::Duration kGatherHeads = absl::Milliseconds(50);
  static constexpr absl::Duration kFenceRequestPeriod = absl::Milliseconds(500);

  // What a member's decision goes by: its owner is on the move, and will end up on `shard`.
  static Decision OwnerBoundFor(const std::string& shard) {
    return {.from = shard, .to = shard, .with_owner = true};
  }
  static Place PlaceOf(const Decision& decision);
  static bool IsStuck(const Move& move);
  Step Begin(Item& head, const Decision& decision, const std::string& stranger);
  size_t CountUnderWay() const { return moves_.size() - std::min(stuck_, moves_.size()); }
  void Restart(Move& move, absl::Duration delay);
  void SetBack(Move& move);
  void DropMembers(Move& move);
  void EndTurn(Member& member, Place place);

  void Advance();
  void Advance(Move& move);
  void Drain(Move& move);
  void RereadHead(Move& move);
  void MoveLevels(Move& move);
  void BeginLevel(Move& move, size_t level, Place place);
  void WakeHead(const Move& move);
  void OfferMembers();
  void KeepFences();

  void BeginSearch();
  bool OnFound(size_t resource, const ObjectMeta& object, const ObjectId& controller);
  void OnSearchEnd(const absl::Status& status);

  const SiteContext& context_;
  WorkQueue& queue_;
  Membership& membership_;
  Drains& drains_;
  std::shared_ptr<const RingView> view_;  // At the last Reconsider.

  std::map<ObjectId, Move> moves_;  // By head.
  Members members_;
  WaitList heads_;
  WaitList awaiting_room_;
  size_t stuck_ = 0;                                 // As last counted, and up to a limit.
  std::set<size_t> passed_over_;                     // Resources.
  std::map<size_t, std::deque<ObjectId>> to_offer_;  // By resource.

  std::unique_ptr<MemberSearch> search_;
  const Move* first_in_search_ = nullptr;  // It stays in, however many members it has.
  Instant next_search_ = Instant::Past();
  Instant next_fence_request_ = Instant::Past();
  Alarm advance_;
};

}  // namespace sharder
