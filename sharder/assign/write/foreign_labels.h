// The objects whose label a review has found not to be ours, so that a list that shows them again
// costs no read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include "sharder/api/object.h"
#include "sharder/base/text.h"

namespace sharder {

// An entry only ever saves work, and holds for one version of its object.
class ForeignLabels {
 public:
  bool Has(const ObjectMeta& object) const {
    const auto found = versions_.find(Fingerprint(object.uid));
    return found != versions_.end() && found->second == Fingerprint(object.resource_version);
  }
  void Add(const ObjectMeta& object) {
    if (versions_.size() >= kCapacity) Clear();  // Nothing else drops the objects that are gone.
    versions_[Fingerprint(object.uid)] = Fingerprint(object.resource_version);
  }
  void Clear() { versions_.clear(); }

 private:
  static constexpr size_t kCapacity = 200'000;

  std::unordered_map<uint64_t, uint64_t> versions_;  // No result depends on their order.
};

}  // namespace sharder
