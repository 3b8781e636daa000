#include "sharder/assign/write/shard_waits.h"

namespace sharder {
namespace {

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

void ShardWaits::AwaitFence(Item& item, const std::string& shard) {
  queue_.Wait(item, ItemState::kAwaitingFence, for_fence_[shard]);
  reconsider_.RingWithin(kReconsiderPeriod);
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
  for (auto& [shard, list] : for_fence_) {
    if (list.empty()) continue;
    if (site.ring().IsAvailable(shard) || membership_.RequestFence(shard, site.cluster)) {
      queue_.Release(list);
    }
  }
  for (auto& [shard, list] : for_budget_) queue_.Release(list, drains_.Room(shard));
  const auto is_empty = [](const auto& entry) { return entry.second.empty(); };
  std::erase_if(for_fence_, is_empty);
  std::erase_if(for_budget_, is_empty);
  if (!for_fence_.empty() || !for_budget_.empty()) reconsider_.RingWithin(kReconsiderPeriod);
}

}  // namespace sharder
