// The children that will have to move when their owner does, remembered until then.
#pragma once

#include <cstddef>
#include <map>
#include <unordered_set>

#include "sharder/base/instant.h"
#include "sharder/protocol/site.h"

namespace sharder {

class Followers {
 public:
  using Family = std::map<ObjectId, ObjectMeta>;

  // False if there is no room. Such a child then moves after its owner, in a later sweep.
  bool Add(const ObjectId& owner, size_t resource, const ObjectMeta& child, Instant now);
  // In the infinite past if the owner has none.
  Instant LastAdded(const ObjectId& owner) const;
  Family Take(const ObjectId& owner);
  void Clear() { *this = Followers(); }

  // A sweep confirms each owner that is yet to be handed over. The children of the others have
  // nothing to wait for.
  void Confirm(const ObjectId& owner);
  Family TakeUnconfirmed();

  // Children were left alone because the ring does not select this owner. No watch will show them
  // again when it does. There may be many such owners, so only a hash of the uid is kept.
  void NotePassedOver(const ObjectMeta& owner);
  bool TakePassedOver(const ObjectMeta& owner);

 private:
  struct Entry {
    Family children;
    Instant last_added;
    bool confirmed = false;
  };

  std::map<ObjectId, Entry> families_;
  size_t size_ = 0;
  std::unordered_set<size_t> passed_over_;  // Never iterated.
};

}  // namespace sharder
