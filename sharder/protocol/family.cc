#include "sharder/protocol/family.h"

#include "absl/algorithm/container.h"
#include "sharder/protocol/decide.h"

namespace sharder {

Decision DecideMember(const Site& site, size_t resource, const ObjectMeta& object,
                      const Decision& owner) {
  const RingView& ring = site.ring();
  if (owner.reason == Reason::kNotSelected && !site.IsMain(resource)) {
    return {.reason = Reason::kNotSelected, .from = std::string(ShardOf(ring, object))};
  }
  Decision own = site.Decide(resource, object);
  if (!owner.in_ring() || !own.in_ring()) return own;
  const bool owner_moves = owner.with_owner || owner.moves();
  if (!site.FollowsOwner(resource)) {
    own.with_owner = owner_moves && own.moves();
    return own;
  }
  return DecideFollower(ring, object, site.IsMain(resource), owner.destination(), owner_moves);
}

std::optional<ObjectId> OwnerInFamily(const Site& site, size_t resource, const ObjectMeta& object) {
  const bool left_out =
      site.IsMain(resource) && !site.ring().spec().object_selector.Matches(object.labels);
  return left_out ? std::nullopt : site.ControllerOf(resource, object);
}

std::optional<ObjectId> Lineage::Next(const Site& site) const {
  if (end_ != End::kNoOwner) return std::nullopt;
  return OwnerInFamily(site, relatives_.back().resource, relatives_.back().object);
}

void Lineage::Add(const ObjectId& id, const ObjectMeta* owner) {
  if (owner == nullptr || !Controls(*owner, relatives_.back().object)) {
    end_ = End::kMissingOwner;
    return;
  }
  const auto known = absl::c_find_if(
      relatives_, [&](const Relative& relative) { return relative.object.uid == owner->uid; });
  if (known == relatives_.end()) return relatives_.push_back({id.resource, *owner});
  // Each object on a cycle is a root.
  end_ = End::kCycle;
  cycle_end_ = relatives_.back().object.uid;
  relatives_.erase(known + 1, relatives_.end());
}

bool Lineage::JoinsOwnerWhereItIs(const Site& site) const {
  const RingView& ring = site.ring();
  const ObjectMeta& object = relatives_.front().object;
  return relatives_.size() > 1 && !ring.IsAvailable(ShardOf(ring, object)) &&
         !IsBetweenShards(ring, object) && ring.IsAvailable(ShardOf(ring, relatives_[1].object));
}

std::vector<Decision> Lineage::Decide(const Site& site) const {
  std::vector<Decision> decisions(relatives_.size());
  decisions.back() = site.Decide(relatives_.back().resource, relatives_.back().object);
  for (size_t index = relatives_.size() - 1; index-- > 0;) {
    const Relative& member = relatives_[index];
    Decision owner = decisions[index + 1];
    if (index == 0 && owner.in_ring() && JoinsOwnerWhereItIs(site)) {
      owner = {.from = owner.from, .to = owner.from};
    }
    decisions[index] = DecideMember(site, member.resource, member.object, owner);
  }
  return decisions;
}

}  // namespace sharder
