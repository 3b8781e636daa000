#include "sharder/assign/family/families.h"

#include <utility>

#include "sharder/assign/family/loose_families.h"
#include "sharder/assign/family/whole_families.h"
#include "sharder/assign/queue/listed_object.h"
#include "sharder/base/assert.h"
#include "sharder/protocol/decide.h"

namespace sharder {

std::unique_ptr<Families> Families::For(Parts parts, OwnerReads::OnFailure on_read_failure) {
  if (parts.context.ring().spec().moves_whole_families()) {
    return std::make_unique<WholeFamilies>(parts, std::move(on_read_failure));
  }
  return std::make_unique<LooseFamilies>(parts, std::move(on_read_failure));
}

Families::Families(Parts parts, OwnerReads::OnFailure on_read_failure)
    : context_(parts.context),
      queue_(parts.queue),
      membership_(parts.membership),
      drains_(parts.drains),
      reads_(parts.context, parts.queue, std::move(on_read_failure)),
      shortcut_(parts.context) {}

void Families::AwaitOwner(Item& child, const ObjectId& owner) {
  SHARDER_ASSERT(queue_.Find(owner) != nullptr);
  queue_.Wait(child, ItemState::kAwaitingOwner, waiting_[owner]);
}

Item* Families::PopWaitingChild(const ObjectId& owner) {
  const auto found = waiting_.find(owner);
  return found == waiting_.end() ? nullptr : queue_.Pop(found->second);
}

void Families::ReleaseWaitingChildren(const ObjectId& owner) {
  while (Item* child = PopWaitingChild(owner)) queue_.Requeue(*child);
  waiting_.erase(owner);
}

// What the watch shows has just changed, and is worth a read. What a list shows again is not.
bool Families::IsLeftOut(const Item& child, const ObjectId& owner) const {
  return child.lane() != Lane::kNew && queue_.Find(owner) == nullptr &&
         notes_.Find(OwnerUidOf(child.object())) == OwnerNotes::Note::kNotSelected;
}

std::optional<Decision> Families::DecideByKey(const Item& child, const ObjectId& owner) {
  const bool is_new =
      child.lane() == Lane::kNew && ShardOf(context_.ring(), child.object()).empty();
  if (!is_new || queue_.Find(owner) != nullptr || drains_.Has(owner) || pins_.contains(owner)) {
    return std::nullopt;
  }
  return shortcut_.Decide(child.id(), child.object(), owner);
}

void Families::RecheckChildren(const std::string& owner_uid) {
  for (const ObjectId& child : shortcut_.TakeChildren(owner_uid)) {
    queue_.Offer(child.resource, UnreadObject(context_.ring(), child, ""), Lane::kHandover);
  }
}

bool Families::RequestFence(const std::string& shard) {
  return membership_.RequestFence(shard, context_.site().cluster);
}

}  // namespace sharder
