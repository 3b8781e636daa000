// The decisions for an object whose controller is in the ring, in a ring that moves whole families.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sharder/protocol/site.h"

namespace sharder {

// For an object of a resource for which Site::MayBeMember holds, given the decision for the very
// object that controls it.
Decision DecideMember(const Site& site, size_t resource, const ObjectMeta& object,
                      const Decision& owner);

// Its controller, unless the objectSelector leaves the object out. No sweep sees such an object, so
// a family ends there, and so does a cycle.
std::optional<ObjectId> OwnerInFamily(const Site& site, size_t resource, const ObjectMeta& object);

// An object and its controllers, up to the root of its family. It is read one owner at a time.
class Lineage {
 public:
  struct Relative {
    size_t resource;
    ObjectMeta object;
  };
  // Why the last relative is the root.
  enum class End {
    kNoOwner,       // It has no controller in the ring.
    kMissingOwner,  // Its controller is gone.
    kCycle,         // It controls its own controller, at some remove.
  };

  Lineage(size_t resource, ObjectMeta object) : relatives_{{resource, std::move(object)}} {}

  // The owner to read next; empty once the root is known.
  std::optional<ObjectId> Next(const Site& site) const;
  // What that read has found; null if there is no such object.
  void Add(const ObjectId& id, const ObjectMeta* owner);

  // The object comes first.
  const std::vector<Relative>& relatives() const { return relatives_; }
  End end() const { return end_; }
  // With kCycle, the uid of the object on the cycle that the root controls.
  const std::string& cycle_end() const { return cycle_end_; }
  // An object that nobody serves does not wait for a move that its owner has yet to begin, as that
  // move will take it along. The owners further up then make no difference to it.
  bool JoinsOwnerWhereItIs(const Site& site) const;
  // One for each relative, taking the last for the root.
  std::vector<Decision> Decide(const Site& site) const;

 private:
  std::vector<Relative> relatives_;
  End end_ = End::kNoOwner;
  std::string cycle_end_;
};

}  // namespace sharder
