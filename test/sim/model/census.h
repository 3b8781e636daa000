// Which owners a ring selects, across all clusters, and since when each has been as it is.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "test/sim/store.h"

namespace sharder::sim {

class Census {
 public:
  struct Owner {
    const Store* store = nullptr;
    ObjectPtr object;
  };

  Census(World& world, const Store& control) : world_(world), control_(control) {}

  void Add(const Store& store) { stores_.push_back(&store); }
  void OnCommit(const Commit& commit);

  // Those that pass `filter`, which is asked first. None for a ring that is invalid or for Flux.
  std::vector<Owner> Selected(absl::string_view ring,
                              const std::function<bool(const StoredObject&)>& filter) const;
  // When it was created, or a label other than the drain label last changed.
  absl::Duration RelabelledAt(const StoredObject& object) const;
  // When a user last changed a ring, a namespace or a cluster's Secret.
  absl::Duration selection_changed_at() const { return selection_changed_at_; }

 private:
  World& world_;
  const Store& control_;
  std::vector<const Store*> stores_;
  std::map<std::string, absl::Duration> relabelled_at_;  // By uid.
  absl::Duration selection_changed_at_;
};

}  // namespace sharder::sim
