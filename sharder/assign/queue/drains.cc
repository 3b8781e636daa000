#include "sharder/assign/queue/drains.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/assert.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

// Bounds our memory where the ring sets no budget.
constexpr size_t kMaxDrainsPerShard = 10'000;
constexpr absl::Duration kFirstDrainCheck = absl::Seconds(5);
constexpr size_t kFewDrains = 100;
constexpr size_t kMaxChecksAtOnce = 100;
constexpr int kFailuresBeforeSweep = 3;

size_t Headroom(size_t limit, size_t used) { return limit - std::min(limit, used); }

}  // namespace

size_t DrainBudget::Room(const RingView& ring, const std::string& shard) {
  const auto found = by_shard_.find(shard);
  const size_t used = found == by_shard_.end() ? 0 : found->second;
  size_t room = Headroom(kMaxDrainsPerShard, used);
  if (const std::optional<int> budget = ring.spec().max_concurrent_drains) {
    const auto total = static_cast<size_t>(*budget);
    const size_t share = std::max<size_t>(1, total / std::max<size_t>(1, ring.available().size()));
    room = std::min({room, Headroom(share, used), Headroom(total, moving_)});
  }
  refused_ = refused_ || room == 0;
  return room;
}

void DrainBudget::NoteRoom() {
  if (std::exchange(refused_, false)) on_room_();
}

Drains::~Drains() {
  for (const auto& [id, entry] : entries_) Release(entry);
}

void Drains::Begin(const ObjectId& id, const std::string& shard) {
  const Instant now = context_.env.Now();
  const auto found = entries_.find(id);
  if (found == entries_.end() || found->second.shard != shard) {
    End(id);
    entries_[id] = {.shard = shard, .since = now, .confirmed = now, .checked = now};
    ++budget_.by_shard_[shard];
    ++budget_.moving_;
    return context_.listener.OnDrainsChanged();
  }
  Entry& entry = found->second;
  entry.confirmed = entry.checked = now;
  if (entry.stuck || now - entry.since < kDrainStuckAfter) return;
  entry.stuck = true;
  ++stuck_;
  SetAside(entry);
  context_.listener.OnProblemsChanged();
}

void Drains::NoteHeldUp(const ObjectId& id) {
  const auto found = entries_.find(id);
  if (found == entries_.end() || context_.env.Now() - found->second.since < kDrainStuckAfter)
    return;
  SetAside(found->second);
}

void Drains::SetAside(Entry& entry) {
  if (!std::exchange(entry.moving, false)) return;
  --budget_.moving_;
  budget_.NoteRoom();
}

bool Drains::TryBegin(const ObjectId& id, const std::string& shard) {
  const auto found = entries_.find(id);
  if (found != entries_.end() && found->second.shard == shard) return true;
  if (found == entries_.end() && Room(shard) == 0) return false;
  Begin(id, shard);
  return true;
}

void Drains::End(const ObjectId& id) {
  const auto node = entries_.extract(id);
  if (node.empty()) return;
  Release(node.mapped());
  if (node.mapped().stuck) context_.listener.OnProblemsChanged();
  context_.listener.OnDrainsChanged();
}

void Drains::Release(const Entry& entry) {
  SHARDER_ASSERT(budget_.by_shard_.contains(entry.shard));
  if (--budget_.by_shard_[entry.shard] == 0) budget_.by_shard_.erase(entry.shard);
  if (entry.stuck) --stuck_;
  if (entry.moving) --budget_.moving_;
  budget_.NoteRoom();
}

void Drains::Forget(size_t resource) {
  for (auto next = entries_.begin(); next != entries_.end();) {
    const ObjectId id = (next++)->first;
    if (id.resource == resource) End(id);
  }
}

void Drains::EndUnconfirmed(size_t resource, Instant list_began, const WorkQueue& queue) {
  std::vector<ObjectId> gone;
  for (const auto& [id, entry] : entries_) {
    if (id.resource != resource || entry.confirmed >= list_began) continue;
    if (!queue.items().contains(id)) gone.push_back(id);
  }
  for (const ObjectId& id : gone) End(id);
}

Drains::Checks Drains::TakeChecks(const WorkQueue& queue) {
  const Instant now = context_.env.Now();
  Checks checks;
  for (auto& [id, entry] : entries_) {
    const auto item = queue.items().find(id);
    // One that another sharder has drained would be waiting for its own part of the budget.
    if (item != queue.items().end() && item->second.state() != ItemState::kAwaitingBudget) {
      if (item->second.state() != ItemState::kBackingOff) continue;
      if (item->second.failures < kFailuresBeforeSweep) continue;
      if (!std::exchange(entry.failing, true)) checks.failing = true;
    } else if (NextCheck(entry) <= now &&
               queue.load(Lane::kHandover) + checks.due.size() < kMaxChecksAtOnce) {
      entry.checked = now;
      entry.failing = false;
      checks.due.emplace_back(id, entry.shard);
    }
  }
  return checks;
}

Instant Drains::NextCheck(const Entry& entry) const {
  const Instant overdue = entry.since + kDrainStuckAfter;
  const Instant doubled = entry.checked + std::max(entry.checked - entry.since, kFirstDrainCheck);
  const bool few = entries_.size() <= kFewDrains;
  if (entry.checked < overdue) return few ? std::min(doubled, overdue) : overdue;
  // The periodic sweep confirms many stuck drains with fewer requests.
  return few || !entry.stuck ? doubled : Instant::Future();
}

std::set<std::string> Drains::Shards() const {
  std::set<std::string> shards;
  for (const auto& [id, entry] : entries_) shards.insert(entry.shard);
  return shards;
}

std::vector<Problem> Drains::Problems() const {
  std::vector<Problem> problems;
  if (stuck_ == 0) return problems;
  std::set<absl::string_view> reported;
  for (const auto& [id, entry] : entries_) {
    if (!entry.stuck || !reported.insert(entry.shard).second) continue;
    problems.push_back(context_.ProblemWith(
        id, ProblemKind::kDrainStuck,
        absl::StrCat("shard ", Quoted(entry.shard), " has not acknowledged the drain of ",
                     context_.site().Describe(id),
                     "; a drain is never forced, so check the shard's logs, or restart it")));
    problems.back().age = context_.env.Now() - entry.since;
  }
  return problems;
}

}  // namespace sharder
