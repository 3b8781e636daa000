#include "sharder/assign/write/shard_waits.h"

namespace sharder {
namespace {

// Beyond the first bound only shards with few waiting objects get more room. So one that cannot be
// fenced does not cost the next failover a second list.
constexpr size_t kManyAwaitingFence = 10'000;
constexpr size_t kMaxAwaitingFence = 20'000;
constexpr size_t kFewAwaitingFence = 2500;
constexpr size_t kMaxAwaitingBudget = 500;  // For each shard.
// A fence is kept up only while somebody keeps asking for it.
constexpr absl::Duration kReconsiderPeriod = absl::Seconds(1);

}  // namespace

ShardWaits::ShardWaits(const SiteContext& context, WorkQueue& queue, Membership& membership,
                       Drains& drains)
    : context_(context),
      queue_(queue),
      membership_(membership),
      drains_(drains),
      reconsider_(context.env, [this] { Reconsider(); }) {}

bool ShardWaits::AwaitFence(Item& item, const std::string& shard) {
  ForFence& waiting = for_fence_[shard];
  reconsider_.RingWithin(kReconsiderPeriod);
  const bool few = waiting.items.size() < kFewAwaitingFence;
  if (queue_.count(ItemState::kAwaitingFence) >= (few ? kMaxAwaitingFence : kManyAwaitingFence)) {
    waiting.turned_away.insert(item.id().resource);
    return false;
  }
  queue_.Wait(item, ItemState::kAwaitingFence, waiting.items);
  return true;
}

bool ShardWaits::AwaitBudget(Item& item, const std::string& shard) {
  WaitList& list = for_budget_[shard];
  if (list.size() >= kMaxAwaitingBudget) return false;
  queue_.Wait(item, ItemState::kAwaitingBudget, list);
  reconsider_.RingWithin(kReconsiderPeriod);
  return true;
}

void ShardWaits::Reconsider() {
  const Site& site = context_.site();
  std::set<size_t> wanted;
  std::erase_if(for_fence_, [](const auto& entry) {
    return entry.second.items.empty() && entry.second.turned_away.empty();
  });
  for (auto entry = for_fence_.begin(); entry != for_fence_.end();) {
    auto& [shard, waiting] = *entry;
    if (!site.ring().IsAvailable(shard) && !membership_.RequestFence(shard, site.cluster)) {
      ++entry;
      continue;
    }
    queue_.Release(waiting.items);
    wanted.merge(waiting.turned_away);
    entry = for_fence_.erase(entry);
  }
  for (const size_t resource : wanted) context_.listener.OnStraysWanted(resource);

  for (auto& [shard, list] : for_budget_) {
    queue_.Release(list, site.ring().IsAvailable(shard) ? drains_.Room(shard) : list.size());
  }
  std::erase_if(for_budget_, [](const auto& entry) { return entry.second.empty(); });
  if (!for_fence_.empty() || !for_budget_.empty()) reconsider_.RingWithin(kReconsiderPeriod);
}

void ShardWaits::Forget(size_t resource) {
  for (auto& [shard, waiting] : for_fence_) waiting.turned_away.erase(resource);
}

}  // namespace sharder
