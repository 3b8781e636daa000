#include "sharder/assign/find/drain_backlog.h"

#include <iterator>
#include <utility>

#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

constexpr size_t kMaxWholeInBacklog = 2'500;
constexpr size_t kMaxBacklog = 100'000;

}  // namespace

bool DrainBacklog::Add(size_t resource, ObjectMeta owner) {
  const ObjectId id = ObjectId::Of(resource, owner);
  const std::string shard(ShardOf(context_.ring(), owner));
  const WorkQueue& queue = assigner_.queue();
  const bool has_backlog = by_shard_.contains(shard);
  if (queue.items().contains(id) ||
      (!has_backlog && assigner_.drains().Room(shard) > queue.queued(Lane::kDrain))) {
    assigner_.Offer(resource, std::move(owner), Lane::kDrain);
    return true;
  }
  if (has_backlog) size_ -= by_shard_[shard].erase(id);
  // Each shard gets a start, however many others wait.
  if (size_ >= kMaxBacklog && has_backlog && !by_shard_[shard].empty()) return false;
  by_shard_[shard].try_emplace(id, context_.ring(), owner, size_ < kMaxWholeInBacklog);
  ++size_;
  context_.listener.OnRoom();
  return true;
}

void DrainBacklog::Resume() {
  const WorkQueue& queue = assigner_.queue();
  // Those have not been counted against the budget yet.
  const size_t queued = queue.queued(Lane::kDrain);
  for (auto entry = by_shard_.begin(); entry != by_shard_.end();) {
    auto& [shard, owners] = *entry;
    size_t room = assigner_.drains().Room(shard);
    while (room > queued && !owners.empty() &&
           assigner_.HasRoom(owners.begin()->first.resource, Lane::kDrain)) {
      auto owner = owners.extract(owners.begin());
      --size_;
      const ObjectId& id = owner.key();
      if (queue.items().contains(id)) continue;
      assigner_.Offer(id.resource, owner.mapped().Take(context_.ring(), id), Lane::kDrain);
      --room;
    }
    entry = owners.empty() ? by_shard_.erase(entry) : std::next(entry);
  }
}

bool DrainBacklog::Has(const ObjectId& owner, const std::string& shard) const {
  const auto owners = by_shard_.find(shard);
  return owners != by_shard_.end() && owners->second.contains(owner);
}

void DrainBacklog::Forget(size_t resource) {
  const auto is_of_resource = [&](const auto& owner) { return owner.first.resource == resource; };
  for (auto& [shard, owners] : by_shard_) size_ -= std::erase_if(owners, is_of_resource);
  std::erase_if(by_shard_, [](const auto& entry) { return entry.second.empty(); });
}

void DrainBacklog::Clear() {
  by_shard_.clear();
  size_ = 0;
}

}  // namespace sharder
