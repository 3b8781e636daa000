#include "sharder/assign/find/child_watch.h"

#include <optional>
#include <utility>

#include "sharder/assign/find/queries.h"
#include "sharder/protocol/decide.h"

namespace sharder {

ChildWatch::ChildWatch(const SiteContext& context, Assigner& assigner, const DrainBacklog& backlog,
                       size_t resource, std::string list_version, absl::Duration stagger)
    : context_(context),
      assigner_(assigner),
      backlog_(backlog),
      resource_(resource),
      watch_(context.client, {.on_change =
                                  [this](Change change, Object child) {
                                    if (change == Change::kUpdated) OnChild(std::move(child.meta));
                                  },
                              .on_list_needed = [](const absl::Status&) {},
                              .on_status = [] {}}) {
  watch_.set_stagger(stagger);
  watch_.Start(MakeQuery(context, resource, {HasLabel(context.ring().keys().shard)}),
               std::move(list_version));
}

void ChildWatch::OnChild(ObjectMeta child) {
  const Site& site = context_.site();
  const std::string shard(ShardOf(site.ring(), child));
  const std::optional<ObjectId> owner = site.OwnerOf(child);
  if (!owner || !site.ring().IsAvailable(shard) || !site.Concerns(resource_, child)) return;
  if (assigner_.drains().Has(*owner) || backlog_.Has(*owner, shard) ||
      assigner_.queue().items().contains(*owner)) {
    return assigner_.families().OnChildSwept(resource_, std::move(child));
  }
  // Its owner may have left already.
  if (assigner_.HasRoom(resource_, Lane::kDrain) && site.Decide(resource_, child).writes() &&
      !assigner_.families().pins().contains(*owner)) {
    assigner_.Offer(resource_, std::move(child), Lane::kDrain);
  }
}

}  // namespace sharder
