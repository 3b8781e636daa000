#include "sharder/protocol/decide.h"

#include "sharder/placement/key.h"

namespace sharder {
namespace {

absl::string_view LabelOf(const ObjectMeta& object, absl::string_view key) {
  const std::string* value = FindLabel(object.labels, key);
  return value == nullptr ? absl::string_view() : absl::string_view(*value);
}

bool Selects(const RingView& ring, const ObjectMeta& object) {
  return ring.spec().object_selector.Matches(object.labels) && !ring.handover().Exempts(object);
}

// Where an object is and where it should be, before we know what to do about it.
struct Route {
  Decision Take(Action action, Reason reason) const {
    return {.action = action, .reason = reason, .from = std::string(from), .to = to};
  }

  absl::string_view from;
  std::string to;
};

// The same for owners and children: an object that has no live shard gets one.
std::optional<Decision> DecideHomeless(const RingView& ring, const Route& route) {
  if (route.to.empty()) return route.Take(Action::kWait, Reason::kNoShard);
  if (route.from.empty()) return route.Take(Action::kAssign, Reason::kUnassigned);
  if (ring.IsAvailable(route.from)) return std::nullopt;
  Decision move = route.Take(
      Action::kMove, ring.Find(route.from) != nullptr ? Reason::kShardDead : Reason::kShardUnknown);
  move.needs_fence = true;
  return move;
}

// For an object on a live shard other than its home: `action`, unless something holds it there.
Decision DecideMisplaced(const RingView& ring, const Route& route, bool pinned, Action action) {
  // A shard that was emptied may be stopped at any moment, so it gets nothing back.
  if (ring.Find(route.to)->cordoned) return route.Take(Action::kLeave, Reason::kAllCordoned);
  Reason reason = Reason::kRebalance;
  if (pinned) {
    reason = Reason::kPinned;
  } else if (!ring.IsPlaced(route.from)) {
    reason = Reason::kCordoned;
  } else if (!ring.handover().rebalances()) {
    return route.Take(Action::kLeave, Reason::kSticky);
  } else if (ring.spec().paused) {
    return route.Take(Action::kLeave, Reason::kPaused);
  }
  if (ring.Find(route.from)->away) return route.Take(Action::kWait, Reason::kShardAway);
  if (ring.Find(route.to)->away) return route.Take(Action::kWait, Reason::kTargetAway);
  return route.Take(action, reason);
}

// Takes into account a drain that the object has already.
Decision WithDrain(const RingView& ring, const ObjectMeta& object, const Route& route,
                   Decision decision) {
  const RingSpec& spec = ring.spec();
  if (!IsDraining(ring, object)) {
    // An owner that is handed over directly would arrive before its children.
    const bool direct = spec.hands_over_directly() &&
                        (spec.resources.empty() || spec.resources.back().role == Role::kMain);
    decision.notes_next =
        decision.action == Action::kDrain && (direct || spec.moves_whole_families());
    return decision;
  }
  // The acknowledgement would take it to a shard on which it no longer belongs.
  const absl::string_view next = LabelOf(object, ring.keys().next);
  if (decision.action == Action::kDrain && spec.hands_over_directly() && !next.empty() &&
      next != decision.to) {
    decision.notes_next = true;
    return decision;
  }
  if (decision.action == Action::kLeave) {
    return route.Take(Action::kWithdraw, Reason::kDrainNotNeeded);
  }
  return decision.action == Action::kDrain ? route.Take(Action::kWait, Reason::kDraining)
                                           : decision;
}

Decision Follow(const RingView& ring, const ObjectMeta& object, bool reconciled, const Route& route,
                bool owner_moves) {
  if (std::optional<Decision> decision = DecideHomeless(ring, route)) return *std::move(decision);
  const Action leave = reconciled ? Action::kDrain : Action::kMove;
  Decision decision =
      route.Take(route.from == route.to ? Action::kLeave : leave, Reason::kFollowsOwner);
  if (!reconciled) return decision;
  // By itself it joins its owner only when any other object would be rebalanced.
  if (decision.writes() && !owner_moves) {
    const Decision alone = DecideMisplaced(ring, route, /*pinned=*/false, leave);
    if (!alone.writes()) decision = alone;
  }
  return WithDrain(ring, object, route, std::move(decision));
}

}  // namespace

std::string MainKey(const RingView& ring, absl::string_view cluster, const ApiResource& resource,
                    absl::string_view ns, absl::string_view name) {
  return PlacementKey(ring.spec().partition_by, {cluster, resource.group, resource.kind,
                                                 resource.namespaced ? ns : "", name});
}

std::string ChildKey(const RingView& ring, absl::string_view cluster, const ObjectMeta& child,
                     const ApiResource* owner_resource) {
  const OwnerRef owner = child.controller.value_or(OwnerRef());
  if (owner_resource != nullptr) {
    return MainKey(ring, cluster, *owner_resource, child.ns, owner.name);
  }
  return PlacementKey(ring.spec().partition_by,
                      {cluster, owner.group, owner.kind, child.ns, owner.name});
}

absl::string_view ShardOf(const RingView& ring, const ObjectMeta& object) {
  return LabelOf(object, ring.keys().shard);
}

absl::string_view PinOf(const RingView& ring, const ObjectMeta& object) {
  return LabelOf(object, ring.keys().pin);
}

bool IsDraining(const RingView& ring, const ObjectMeta& object) {
  return FindLabel(object.labels, ring.keys().drain) != nullptr;
}

bool IsBetweenShards(const RingView& ring, const ObjectMeta& object) {
  return ShardOf(ring, object).empty() && FindLabel(object.labels, ring.keys().next) != nullptr;
}

std::string HomeOf(const RingView& ring, absl::string_view key, absl::string_view pin) {
  return ring.IsPlaced(pin) ? std::string(pin) : ring.placement().ShardFor(key);
}

Decision DecideMain(const RingView& ring, const ObjectMeta& object, absl::string_view key,
                    absl::string_view pin) {
  Route route{ShardOf(ring, object)};
  if (!route.from.empty() && ring.handover().Exempts(object) &&
      ring.spec().object_selector.Matches(object.labels)) {
    Decision unlabel = route.Take(Action::kMove, Reason::kExempt);
    unlabel.needs_fence = !ring.IsAvailable(route.from);
    return unlabel;
  }
  if (!Selects(ring, object)) return route.Take(Action::kLeave, Reason::kNotSelected);
  route.to = HomeOf(ring, key, pin);
  if (std::optional<Decision> decision = DecideHomeless(ring, route)) return *std::move(decision);

  const bool pinned = route.to == pin;
  Decision decision = route.from == route.to
                          ? route.Take(Action::kLeave, pinned ? Reason::kPinned : Reason::kInPlace)
                          : DecideMisplaced(ring, route, pinned, ring.handover().off_live_shard());
  return WithDrain(ring, object, route, std::move(decision));
}

Decision DecideChild(const RingView& ring, const ObjectMeta& child, absl::string_view key,
                     const ObjectMeta* owner) {
  Route route{ShardOf(ring, child)};
  if (!child.controller) return route.Take(Action::kLeave, Reason::kNoController);
  if (owner == nullptr) {
    route.to = HomeOf(ring, key, "");
    if (std::optional<Decision> decision = DecideHomeless(ring, route)) return *std::move(decision);
    if (route.from == route.to) return route.Take(Action::kLeave, Reason::kInPlace);
    return DecideMisplaced(ring, route, /*pinned=*/false, Action::kMove);
  }

  if (!Selects(ring, *owner)) return route.Take(Action::kLeave, Reason::kNotSelected);
  const absl::string_view owner_shard = ShardOf(ring, *owner);
  if (ring.IsAvailable(owner_shard)) {
    route.to = std::string(owner_shard);
  } else {
    // A child goes ahead of an owner that is failing over, unless that takes it from a live shard.
    route.to = HomeOf(ring, key, PinOf(ring, *owner));
    if (!route.to.empty() && (owner_shard.empty() || ring.IsAvailable(route.from))) {
      return route.Take(Action::kWait, Reason::kOwnerUnassigned);
    }
  }
  if (std::optional<Decision> decision = DecideHomeless(ring, route)) return *std::move(decision);
  return route.Take(route.from == route.to ? Action::kLeave : Action::kMove, Reason::kFollowsOwner);
}

Decision DecideFollower(const RingView& ring, const ObjectMeta& object, bool reconciled,
                        const std::string& shard, bool owner_moves) {
  const Route route{ShardOf(ring, object), ring.IsAvailable(shard) ? shard : ""};
  Decision decision = Follow(ring, object, reconciled, route, owner_moves);
  decision.with_owner = owner_moves;
  return decision;
}

}  // namespace sharder
