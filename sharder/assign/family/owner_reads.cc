#include "sharder/assign/family/owner_reads.h"

#include <utility>

#include "sharder/base/assert.h"
#include "sharder/kube/wire/codec.h"
#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

constexpr absl::Duration kOwnerReadLifetime = absl::Seconds(3);

}  // namespace

bool OwnerReads::IsFresh(const ObjectId& owner, const Item& child) const {
  const auto read = reads_.find(owner);
  return read != reads_.end() && read->second.asked > child.learnt() &&
         context_.env.Now() < read->second.expires;
}

const ObjectMeta* OwnerReads::Get(const ObjectId& owner) const {
  const std::optional<ObjectMeta>& object = reads_.at(owner).owner;
  return object ? &*object : nullptr;
}

void OwnerReads::Fetch(const ObjectId& owner, Item& child) {
  Lookup& lookup = lookups_[owner];
  queue_.Wait(child, ItemState::kAwaitingOwnerRead, lookup.children);
  if (lookup.request != nullptr) return;
  lookup.request =
      queue_.CallFor(child, {.target = context_.site().PathOf(owner), .accept = Accept::kMetadata},
                     [this, owner, asked = queue_.Tick()](absl::StatusOr<HttpResponse> reply) {
                       OnReply(owner, asked, DecodeMetadata(std::move(reply)));
                     });
}

void OwnerReads::OnReply(const ObjectId& owner, uint64_t asked, absl::StatusOr<ObjectMeta> object) {
  auto node = lookups_.extract(owner);
  Lookup& lookup = node.mapped();
  if (!object.ok() && !absl::IsNotFound(object.status())) {
    while (Item* child = queue_.Pop(lookup.children)) on_failure_(*child, object.status());
    return;
  }
  const bool current =
      !lookup.overtaken_by || (object.ok() && object->resource_version == *lookup.overtaken_by);
  if (current && (!lookup.left_watch || IsLive(object.ok() ? &*object : nullptr))) {
    Remember(owner, object.ok() ? std::optional(*std::move(object)) : std::nullopt, asked);
  }
  queue_.Release(lookup.children);
}

void OwnerReads::Remember(const ObjectId& owner, std::optional<ObjectMeta> object, uint64_t asked) {
  const Instant now = context_.env.Now();
  if (now >= next_purge_) {
    std::erase_if(reads_, [&](const auto& entry) { return entry.second.expires <= now; });
    next_purge_ = now + kOwnerReadLifetime / 3;
  }
  Read& read = reads_[owner];
  if (asked > read.asked) read = {std::move(object), asked, now + kOwnerReadLifetime};
}

void OwnerReads::Invalidate(const ObjectId& owner, const std::string& new_version) {
  reads_.erase(owner);
  if (const auto lookup = lookups_.find(owner); lookup != lookups_.end()) {
    lookup->second.overtaken_by = new_version;
  }
}

void OwnerReads::InvalidateUnlessLive(const ObjectId& owner) {
  if (reads_.contains(owner) && !IsLive(Get(owner))) reads_.erase(owner);
  if (const auto lookup = lookups_.find(owner); lookup != lookups_.end()) {
    lookup->second.left_watch = true;
  }
}

bool OwnerReads::IsLive(const ObjectMeta* owner) const {
  return owner != nullptr && context_.ring().IsAvailable(ShardOf(context_.ring(), *owner));
}

void OwnerReads::Clear() {
  SHARDER_ASSERT(queue_.count(ItemState::kAwaitingOwnerRead) == 0);
  lookups_.clear();
  reads_.clear();
}

}  // namespace sharder
