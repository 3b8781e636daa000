#include "sharder/admin/outcome.h"

#include "absl/strings/string_view.h"
#include "sharder/protocol/decide.h"

namespace sharder {

Outcome OutcomeOf(const Site& site, size_t resource, const ObjectMeta& object,
                  const Decision& decision) {
  const bool held = decision.reason == Reason::kPaused || decision.reason == Reason::kSticky ||
                    decision.reason == Reason::kAllCordoned;
  const bool stays = decision.action == Action::kLeave || decision.action == Action::kWithdraw;
  const std::string& shard = stays || held ? decision.from : decision.to;
  const absl::string_view pin = site.IsMain(resource) ? PinOf(site.ring(), object) : "";
  return {.shard = shard, .held = held, .pinned = !pin.empty() && pin == shard};
}

bool IsPlacedByOwner(const Site& site, size_t resource, const Decision& member,
                     const Decision& owner) {
  return site.FollowsOwner(resource) && member.in_ring() && owner.in_ring();
}

}  // namespace sharder
