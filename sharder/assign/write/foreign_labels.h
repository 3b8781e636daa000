// The objects whose label a review has found not to be ours, so that a list that shows them again
// costs no read.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <unordered_map>

#include "sharder/api/object.h"

namespace sharder {

// An entry only ever saves work, and holds for one version of its object.
class ForeignLabels {
 public:
  bool Has(const ObjectMeta& object) const {
    const auto found = versions_.find(Hash(object.uid));
    return found != versions_.end() && found->second == Hash(object.resource_version);
  }
  void Add(const ObjectMeta& object) {
    if (versions_.size() >= kCapacity) Clear();  // Nothing else drops the objects that are gone.
    versions_[Hash(object.uid)] = Hash(object.resource_version);
  }
  void Clear() { versions_.clear(); }

 private:
  static constexpr size_t kCapacity = 200'000;
  static size_t Hash(const std::string& text) { return std::hash<std::string>()(text); }

  std::unordered_map<size_t, size_t> versions_;  // No result depends on their order.
};

}  // namespace sharder
