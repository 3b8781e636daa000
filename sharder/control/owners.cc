#include "sharder/control/owners.h"

#include "sharder/kube/wire/metadata.h"

namespace sharder {
namespace {

constexpr absl::Duration kOwnerReadLifetime = absl::Seconds(3);

}  // namespace

const Owners::Read* Owners::Find(const ObjectId& owner, const Item& child) const {
  const auto found = reads_.find(owner);
  if (found == reads_.end()) return nullptr;
  const Read& read = found->second;
  return read.asked > child.seen && site_.env.Now() < read.expires ? &read : nullptr;
}

void Owners::Fetch(const ObjectId& owner, Item& child) {
  Lookup& lookup = lookups_[owner];
  queue_.Park(child, lookup.children);
  if (lookup.request != nullptr) return;
  lookup.request = site_.cluster.throttle.Call(
      {.target = site_.PathOf(owner), .accept = Accept::kMetadata},
      [this, owner, asked = queue_.Tick()](absl::StatusOr<HttpResponse> reply) {
        auto node = lookups_.extract(owner);
        Line& children = node.mapped().children;
        absl::StatusOr<ObjectMeta> object = DecodeMetadata(std::move(reply));
        if (!object.ok() && !absl::IsNotFound(object.status())) {
          while (!children.empty()) on_failure_(*children.front(), object.status());
        } else if (!node.mapped().overtaken) {
          Remember(owner, object.ok() ? std::optional(*std::move(object)) : std::nullopt, asked);
        }
        queue_.Release(children);
      });
}

void Owners::Invalidate(const ObjectId& owner) {
  reads_.erase(owner);
  if (const auto lookup = lookups_.find(owner); lookup != lookups_.end()) {
    lookup->second.overtaken = true;
  }
}

void Owners::Wrote(const ObjectId& owner, const ObjectMeta& object, uint64_t asked) {
  Invalidate(owner);
  if (awaiting_.contains(owner)) Remember(owner, object, asked);
}

std::vector<Item*> Owners::Done(const ObjectId& owner) {
  auto node = awaiting_.extract(owner);
  if (node.empty()) return {};
  std::vector<Item*> children(node.mapped().begin(), node.mapped().end());
  for (Item* child : children) queue_.Shelve(*child, nullptr);
  return children;
}

void Owners::Clear() {
  lookups_.clear();
  awaiting_.clear();
  reads_.clear();
}

void Owners::Remember(const ObjectId& owner, std::optional<ObjectMeta> object, uint64_t asked) {
  const Instant now = site_.env.Now();
  if (now >= next_purge_) {
    std::erase_if(reads_, [&](const auto& entry) { return entry.second.expires <= now; });
    next_purge_ = now + kOwnerReadLifetime / 3;
  }
  Read& read = reads_[owner];
  if (asked > read.asked) read = {std::move(object), asked, now + kOwnerReadLifetime};
}

}  // namespace sharder
