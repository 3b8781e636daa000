// The pure decision for one object. The daemon acts on it and `sharderctl explain` prints it.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "sharder/api/object.h"
#include "sharder/protocol/decision.h"
#include "sharder/protocol/ring_view.h"

namespace sharder {

// The key of an object of a main resource. `cluster` is empty for the control cluster.
std::string MainKey(const RingView& ring, absl::string_view cluster, const ApiResource& resource,
                    absl::string_view ns, absl::string_view name);

// The key of an object that has a controller. `owner_resource` is null unless the controller is of
// a main resource.
std::string ChildKey(const RingView& ring, absl::string_view cluster, const ObjectMeta& child,
                     const ApiResource* owner_resource);

// The object's shard label or pin; empty if it has none.
absl::string_view ShardOf(const RingView& ring, const ObjectMeta& object);
absl::string_view PinOf(const RingView& ring, const ObjectMeta& object);
bool IsDraining(const RingView& ring, const ObjectMeta& object);
// Whether it has been drained, and has had no shard since. Only a drain that notes_next shows.
bool IsBetweenShards(const RingView& ring, const ObjectMeta& object);

// Where an object belongs: on its pin while that shard takes objects, or else where its key falls.
std::string HomeOf(const RingView& ring, absl::string_view key, absl::string_view pin);

// Both decisions take for granted that the ring selects the object's namespace.

Decision DecideMain(const RingView& ring, const ObjectMeta& object, absl::string_view key,
                    absl::string_view pin);
inline Decision DecideMain(const RingView& ring, const ObjectMeta& object, absl::string_view key) {
  return DecideMain(ring, object, key, PinOf(ring, object));
}

// `owner` is a fresh read of the controller; or null if it is gone or not of a main resource.
Decision DecideChild(const RingView& ring, const ObjectMeta& child, absl::string_view key,
                     const ObjectMeta* owner);

// For an object that belongs on its owner's `shard`. One that is `reconciled` leaves by a drain.
Decision DecideFollower(const RingView& ring, const ObjectMeta& object, bool reconciled,
                        const std::string& shard, bool owner_moves);

}  // namespace sharder
