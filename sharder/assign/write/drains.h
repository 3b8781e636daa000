// The objects that are being handed over: for the move budget, and to notice stuck drains.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "sharder/assign/queue/work_queue.h"
#include "sharder/assign/write/site_context.h"
#include "sharder/status/report.h"

namespace sharder {

inline constexpr absl::Duration kDrainStuckAfter = absl::Seconds(30);

// One ring's move budget, over all its clusters. Each shard has a share of it. Stuck drains use up
// their shard's share and no more, so a shard that does not acknowledge holds up only itself.
class DrainBudget {
 public:
  // `on_room` is called when a drain ends after one was refused. It must only set an alarm.
  explicit DrainBudget(std::function<void()> on_room) : on_room_(std::move(on_room)) {}

  // How many more objects may be drained off `shard` now.
  size_t Room(const RingView& ring, const std::string& shard);

 private:
  friend class Drains;

  std::function<void()> on_room_;
  std::map<std::string, size_t> by_shard_;
  size_t moving_ = 0;  // Those that are not stuck.
  bool refused_ = false;
};

// One site's drains, each from its request until the object has its new shard.
class Drains {
 public:
  Drains(const SiteContext& context, DrainBudget& budget) : context_(context), budget_(budget) {}
  Drains(const Drains&) = delete;
  Drains& operator=(const Drains&) = delete;
  ~Drains() { Clear(); }

  bool Has(const ObjectId& id) const { return entries_.contains(id); }
  size_t Room(const std::string& shard) { return budget_.Room(context_.ring(), shard); }

  void Begin(const ObjectId& id, const std::string& shard);
  // Begins one only if the budget has room, or counts the object already.
  bool TryBegin(const ObjectId& id, const std::string& shard);
  void End(const ObjectId& id);
  void Clear();

  // No watch shows an object that is deleted while it is drained. So only a sweep can tell that a
  // drain is stuck, and it ends those that it no longer finds and that are not in the queue.
  void Confirm(const ObjectId& id, const std::string& shard);
  void EndUnconfirmed(Instant sweep_began, const WorkQueue& queue);
  // When a sweep could next find a drain to be stuck.
  Instant NextOverdue() const;

  size_t size() const { return entries_.size(); }
  size_t stuck() const { return stuck_; }
  // One for each shard with stuck drains.
  std::vector<Problem> Problems() const;

 private:
  struct Entry {
    std::string shard;
    Instant since;
    Instant confirmed;
    bool stuck = false;
  };

  const SiteContext& context_;
  DrainBudget& budget_;
  std::map<ObjectId, Entry> entries_;
  size_t stuck_ = 0;
};

}  // namespace sharder
