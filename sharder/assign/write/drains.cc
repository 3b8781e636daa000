#include "sharder/assign/write/drains.h"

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

void Drains::Begin(const ObjectId& id, const std::string& shard) {
  const auto found = entries_.find(id);
  if (found != entries_.end() && found->second.shard == shard) return;
  End(id);
  const Instant now = context_.env.Now();
  entries_[id] = {.shard = shard, .since = now, .confirmed = now};
  ++budget_.by_shard_[shard];
  ++budget_.moving_;
}

bool Drains::TryBegin(const ObjectId& id, const std::string& shard) {
  if (!Has(id) && Room(shard) == 0) return false;
  Begin(id, shard);
  return true;
}

void Drains::End(const ObjectId& id) {
  const auto node = entries_.extract(id);
  if (node.empty()) return;
  const Entry& entry = node.mapped();
  SHARDER_ASSERT(budget_.by_shard_.contains(entry.shard));
  if (--budget_.by_shard_[entry.shard] == 0) budget_.by_shard_.erase(entry.shard);
  --(entry.stuck ? stuck_ : budget_.moving_);
  if (std::exchange(budget_.refused_, false)) budget_.on_room_();
}

void Drains::Clear() {
  while (!entries_.empty()) End(ObjectId(entries_.begin()->first));
}

void Drains::Confirm(const ObjectId& id, const std::string& shard) {
  Begin(id, shard);
  Entry& entry = entries_[id];
  entry.confirmed = context_.env.Now();
  if (entry.stuck || entry.confirmed - entry.since < kDrainStuckAfter) return;
  entry.stuck = true;
  ++stuck_;
  --budget_.moving_;
}

void Drains::EndUnconfirmed(Instant sweep_began, const WorkQueue& queue) {
  std::vector<ObjectId> gone;
  for (const auto& [id, entry] : entries_) {
    if (entry.confirmed < sweep_began && !queue.items().contains(id)) gone.push_back(id);
  }
  for (const ObjectId& id : gone) End(id);
}

Instant Drains::NextOverdue() const {
  const Instant now = context_.env.Now();
  Instant next = Instant::Future();
  for (const auto& [id, entry] : entries_) {
    const Instant overdue = entry.since + kDrainStuckAfter;
    if (!entry.stuck && overdue > now) next = std::min(next, overdue);
  }
  return next;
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
