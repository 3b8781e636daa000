#include "sharder/control/feed.h"

namespace sharder {

Feed::Feed(Site& site, Assigner& assigner, size_t resource, Query query, Lane lane,
           Callbacks callbacks)
    : site_(site),
      assigner_(assigner),
      resource_(resource),
      lane_(lane),
      callbacks_(std::move(callbacks)),
      pager_(Pager::Start(*site.cluster.client, std::move(query),
                          [this](absl::StatusOr<Page> page) { OnPage(std::move(page)); })) {}

void Feed::Resume() {
  if (assigner_.HasRoom(lane_)) pager_->Next();
}

void Feed::OnPage(absl::StatusOr<Page> page) {
  if (page.ok()) {
    for (Object& object : page->objects) {
      if (!site_.Concerns(resource_, object.meta)) continue;
      if (callbacks_.on_object) {
        callbacks_.on_object(std::move(object.meta));
      } else {
        assigner_.Offer(resource_, std::move(object.meta), lane_);
      }
    }
    if (callbacks_.on_begun) std::exchange(callbacks_.on_begun, nullptr)(page->resource_version);
    if (!page->last) return Resume();
  }
  const std::function<void(absl::Status)> on_done = callbacks_.on_done;
  on_done(page.status());
}

}  // namespace sharder
