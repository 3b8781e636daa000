#include "sharder/assign/family/split_families.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/hash/hash.h"
#include "sharder/base/text.h"
#include "sharder/protocol/decide.h"

namespace sharder {

void SplitFamilies::Add(const RingView& ring, const ObjectMeta& object,
                        const ObjectId* controller) {
  entries_.push_back({.uid = Fingerprint(object.uid),
                      .controller = controller != nullptr ? Fingerprint(OwnerUidOf(object)) : 0,
                      .shard = static_cast<uint32_t>(Fingerprint(ShardOf(ring, object))),
                      .controller_resource =
                          static_cast<uint16_t>(controller != nullptr ? controller->resource : 0)});
}

bool SplitFamilies::EndSweep() {
  std::sort(entries_.begin(), entries_.end(),
            [](const Entry& a, const Entry& b) { return a.uid < b.uid; });
  for (Entry& entry : entries_) MarkCycleAbove(entry);

  suspects_.clear();
  absl::flat_hash_set<uint64_t> still_cleared;
  for (const Entry& entry : entries_) {
    if (entry.controller == 0) continue;
    const Entry* controller = Find(entry.controller);
    const bool in_order = controller != nullptr ? controller->shard == entry.shard &&
                                                      entry.walk != Entry::Walk::kOnCycle
                                                : !listed_.contains(entry.controller_resource);
    if (in_order) continue;
    const auto facts = std::tuple(entry.uid, entry.shard, entry.controller, entry.walk,
                                  controller != nullptr ? controller->shard : 0);
    const uint64_t grounds = absl::Hash<decltype(facts)>()(facts);
    if (cleared_.contains(grounds)) {
      still_cleared.insert(grounds);
    } else {
      suspects_[entry.uid] = grounds;
    }
  }
  cleared_ = std::move(still_cleared);
  entries_ = {};
  listed_.clear();
  return !suspects_.empty();
}

bool SplitFamilies::IsSuspect(const ObjectMeta& object) const {
  return suspects_.contains(Fingerprint(object.uid));
}

void SplitFamilies::Clear(const ObjectMeta& object) {
  const auto suspect = suspects_.extract(Fingerprint(object.uid));
  if (!suspect.empty()) cleared_.insert(suspect.mapped());
}

SplitFamilies::Entry* SplitFamilies::Find(uint64_t uid) {
  const auto found = std::partition_point(entries_.begin(), entries_.end(),
                                          [&](const Entry& entry) { return entry.uid < uid; });
  return uid != 0 && found != entries_.end() && found->uid == uid ? &*found : nullptr;
}

void SplitFamilies::MarkCycleAbove(Entry& start) {
  using Walk = Entry::Walk;
  const auto walk = [this](Entry* entry, Walk from, Walk to) {
    for (; entry != nullptr && entry->walk == from; entry = Find(entry->controller))
      entry->walk = to;
    return entry;
  };
  Entry* met = walk(&start, Walk::kNotYet, Walk::kUnderWay);
  walk(met, Walk::kUnderWay, Walk::kOnCycle);
  walk(&start, Walk::kUnderWay, Walk::kDone);
}

}  // namespace sharder
