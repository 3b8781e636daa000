// The objects that are being handed over: for the move budget, and to notice stuck drains.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "sharder/assign/queue/site_context.h"
#include "sharder/assign/queue/work_queue.h"
#include "sharder/status/report.h"

namespace sharder {

inline constexpr absl::Duration kDrainStuckAfter = absl::Seconds(30);

// One ring's move budget, over all its clusters. Each shard has a share of it. Stuck drains use up
// their shard's share and no more, so a shard that does not acknowledge holds up only itself.
class DrainBudget {
 public:
  // `on_room` is called when there may be room after a refusal. It must only set an alarm.
  explicit DrainBudget(std::function<void()> on_room) : on_room_(std::move(on_room)) {}

  // How many more objects may be drained off `shard` now.
  size_t Room(const RingView& ring, const std::string& shard);

 private:
  friend class Drains;

  void NoteRoom();

  std::function<void()> on_room_;
  std::map<std::string, size_t> by_shard_;
  size_t moving_ = 0;  // Those that are neither stuck nor held up.
  bool refused_ = false;
};

// One site's drains, each from its request until the object has its new shard.
class Drains {
 public:
  Drains(const SiteContext& context, DrainBudget& budget) : context_(context), budget_(budget) {}
  Drains(const Drains&) = delete;
  Drains& operator=(const Drains&) = delete;
  ~Drains();

  bool Has(const ObjectId& id) const { return entries_.contains(id); }
  size_t Room(const std::string& shard) { return budget_.Room(context_.ring(), shard); }

  // The object was seen with its drain label. If that has been so for too long, it is stuck.
  void Begin(const ObjectId& id, const std::string& shard);
  // Begins one only if the budget has room, or counts the object already.
  bool TryBegin(const ObjectId& id, const std::string& shard);
  // Its family cannot go on. If that has been so for too long, the budget counts it as stuck.
  void NoteHeldUp(const ObjectId& id);
  void End(const ObjectId& id);
  void Forget(size_t resource);

  // Ends the drains that a list of the resource no longer shows, unless they are in the queue.
  void EndUnconfirmed(size_t resource, Instant list_began, const WorkQueue& queue);

  struct Checks {
    std::vector<std::pair<ObjectId, std::string>> due;  // Each with its shard.
    bool failing = false;  // The requests for another drained object keep failing.
  };
  // The objects to read now, to see whether they are stuck or gone. Each is read less and less
  // often, and among many only once.
  Checks TakeChecks(const WorkQueue& queue);

  std::set<std::string> Shards() const;
  size_t size() const { return entries_.size(); }
  size_t stuck() const { return stuck_; }
  // One for each shard with stuck drains.
  std::vector<Problem> Problems() const;

 private:
  struct Entry {
    std::string shard;
    Instant since;
    Instant confirmed;
    Instant checked;  // Confirmed, or last handed out to be checked.
    bool stuck = false;
    bool moving = true;  // Neither stuck nor held up.
    bool failing = false;
  };

  Instant NextCheck(const Entry& entry) const;
  void SetAside(Entry& entry);
  void Release(const Entry& entry);

  const SiteContext& context_;
  DrainBudget& budget_;
  std::map<ObjectId, Entry> entries_;
  size_t stuck_ = 0;
};

}  // namespace sharder
