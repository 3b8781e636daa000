// Reads the owners of children: freshly, and once for all the children that wait for the same one.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "sharder/assign/queue/site_context.h"
#include "sharder/assign/queue/work_queue.h"

namespace sharder {

class OwnerReads {
 public:
  // Is given the turn of each child whose owner could not be read.
  using OnFailure = std::function<void(Item& child, const absl::Status&)>;

  OwnerReads(const SiteContext& context, WorkQueue& queue, OnFailure on_failure)
      : context_(context), queue_(queue), on_failure_(std::move(on_failure)) {}

  // Whether there is a recent read that was asked for after `child` was seen. An earlier one could
  // send the child back to a shard that both have left.
  bool IsFresh(const ObjectId& owner, const Item& child) const;
  // What such a read found; null if there is no such object.
  const ObjectMeta* Get(const ObjectId& owner) const;
  // Requeues `child` once its owner has been read.
  void Fetch(const ObjectId& owner, Item& child);

  void Remember(const ObjectId& owner, std::optional<ObjectMeta> object, uint64_t asked);
  // The owner may have changed. A read on its way still counts if it shows `new_version`.
  void Invalidate(const ObjectId& owner, const std::string& new_version = "");
  // The owner has a live shard now, or is gone. A read that shows it on one has seen that.
  void InvalidateUnlessLive(const ObjectId& owner);
  // No child may be waiting.
  void Clear();

 private:
  struct Read {
    std::optional<ObjectMeta> owner;  // Empty if there is no such object.
    uint64_t asked = 0;               // In the order of WorkQueue::Tick.
    Instant expires;
  };
  struct Lookup {
    WaitList children;
    Handle request;
    // Set if the owner has changed since it was asked for; empty if the version is not known.
    std::optional<std::string> overtaken_by;
    bool left_watch = false;
  };

  bool IsLive(const ObjectMeta* owner) const;
  void OnReply(const ObjectId& owner, uint64_t asked, absl::StatusOr<ObjectMeta> object);

  const SiteContext& context_;
  WorkQueue& queue_;
  const OnFailure on_failure_;
  std::map<ObjectId, Lookup> lookups_;
  std::map<ObjectId, Read> reads_;
  Instant next_purge_ = Instant::Past();
};

}  // namespace sharder
