#include "sharder/assign/family/key_shortcut.h"

#include <functional>

#include "absl/algorithm/container.h"
#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

constexpr absl::Duration kRememberPlaced = absl::Seconds(10);
constexpr size_t kMaxPlaced = 2'000;

}  // namespace

// In any other ring, an owner may be left out, or be held where it is.
bool KeyShortcut::open() const {
  const RingView& ring = context_.ring();
  if (!at_home_ || ring.spec().paused || !ring.spec().object_selector.requirements.empty()) {
    return false;
  }
  return !ring.placed().empty() && !ring.Find(ring.placed().front().name)->cordoned &&
         absl::c_none_of(ring.shards(), [](const Shard& shard) { return shard.away; });
}

std::optional<Decision> KeyShortcut::Decide(const ObjectId& id, const ObjectMeta& child,
                                            const ObjectId& owner) {
  const Site& site = context_.site();
  const RingResourceSpec& resource = site.resources[owner.resource].spec;
  const bool is_root = site.IsMain(owner.resource) &&
                       !(resource.listed_both_ways && site.FollowsOwner(owner.resource));
  // A Namespace is selected by its own labels.
  if (!open() || !is_root || resource.name == NamespaceResource().name()) return std::nullopt;

  const Instant now = context_.env.Now();
  while (!placed_.empty() &&
         (placed_.size() >= kMaxPlaced || placed_.front().time + kRememberPlaced < now)) {
    placed_.pop_front();
  }
  placed_.push_back({now, std::hash<std::string>()(OwnerUidOf(child)), id});
  const std::string key =
      MainKey(site.ring(), site.cluster, site.api(owner.resource), owner.ns, owner.name);
  return Decision{Action::kAssign, Reason::kUnassigned, "", HomeOf(site.ring(), key, "")};
}

std::vector<ObjectId> KeyShortcut::TakeChildren(const std::string& owner_uid) {
  std::vector<ObjectId> children;
  std::erase_if(placed_, [&, uid = std::hash<std::string>()(owner_uid)](const Placed& placed) {
    if (placed.owner_uid == uid) children.push_back(placed.child);
    return placed.owner_uid == uid;
  });
  return children;
}

}  // namespace sharder
