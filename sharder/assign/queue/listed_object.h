// An object that a list has shown, kept until its turn comes.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "sharder/protocol/decide.h"
#include "sharder/protocol/site.h"

namespace sharder {

// Stands for an object of which only the name and a recent shard are known. It has no version, so
// the queue has it read before it is decided on.
inline ObjectMeta UnreadObject(const RingView& ring, const ObjectId& id, std::string shard) {
  return {.ns = id.ns, .name = id.name, .labels = {{ring.keys().shard, std::move(shard)}}};
}

// One that is not kept `whole` takes a fraction of the memory, and costs a read later.
class ListedObject {
 public:
  ListedObject(const RingView& ring, const ObjectMeta& object, bool whole)
      : shard_(ShardOf(ring, object)),
        whole_(whole ? std::make_unique<ObjectMeta>(object) : nullptr) {}

  const std::string& shard() const { return shard_; }
  // It is no longer whole afterwards.
  ObjectMeta Take(const RingView& ring, const ObjectId& id) {
    const std::unique_ptr<ObjectMeta> whole = std::move(whole_);
    return whole != nullptr ? std::move(*whole) : UnreadObject(ring, id, shard_);
  }

 private:
  std::string shard_;
  std::unique_ptr<ObjectMeta> whole_;
};

}  // namespace sharder
