// Places a new child by its owner reference, with no read, while all owners are known to be at
// home.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "sharder/assign/queue/site_context.h"

namespace sharder {

class KeyShortcut {
 public:
  explicit KeyShortcut(const SiteContext& context) : context_(context) {}

  // What the sweeps say: whether each owner is on its pin, or else where its key falls.
  void SetOwnersAtHome(bool at_home) { at_home_ = at_home; }
  // Whether an owner that is neither pinned nor in motion is sure to be where its key falls.
  bool open() const;

  // For a new child of such an owner; empty if the owner has to be read.
  std::optional<Decision> Decide(const ObjectId& id, const ObjectMeta& child,
                                 const ObjectId& owner);
  // The children that were placed for this owner in the last seconds. News of an owner can be
  // that much later than its child.
  std::vector<ObjectId> TakeChildren(const std::string& owner_uid);

 private:
  struct Placed {
    Instant time;
    size_t owner_uid;  // A hash.
    ObjectId child;
  };

  const SiteContext& context_;
  bool at_home_ = false;
  std::deque<Placed> placed_;
};

}  // namespace sharder
