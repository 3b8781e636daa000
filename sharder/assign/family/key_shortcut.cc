#include "sharder/assign/family/key_shortcut.h"

#include "absl/algorithm/container.h"
#include "sharder/base/text.h"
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
  return !ring.placed().empty() && !ring.all_cordoned() &&
         absl::c_none_of(ring.shards(), [](const Shard& shard) { return shard.away; });
}

std::optional<Decision> KeyShortcut::Decide(const ObjectId& id, const ObjectMeta& child,
                                            const ObjectId& owner) {
  const Site& site = context_.site();
  if (!open() || !site.IsPlacedByReference(owner.resource)) return std::nullopt;

  const Instant now = context_.env.Now();
  while (!placed_.empty() &&
         (placed_.size() >= kMaxPlaced || placed_.front().time + kRememberPlaced < now)) {
    placed_.pop_front();
  }
  placed_.push_back({now, Fingerprint(OwnerUidOf(child)), id});
  const std::string key =
      MainKey(site.ring(), site.cluster, site.api(owner.resource), owner.ns, owner.name);
  return Decision{Action::kAssign, Reason::kUnassigned, "", HomeOf(site.ring(), key, "")};
}

std::vector<ObjectId> KeyShortcut::TakeChildren(const std::string& owner_uid) {
  std::vector<ObjectId> children;
  std::erase_if(placed_, [&, uid = Fingerprint(owner_uid)](const Placed& placed) {
    if (placed.owner_uid == uid) children.push_back(placed.child);
    return placed.owner_uid == uid;
  });
  return children;
}

}  // namespace sharder
