#include "sharder/assign/find/paced_list.h"

#include <utility>

namespace sharder {

PacedList::PacedList(const SiteContext& context, Assigner& assigner, size_t resource, Query query,
                     Lane lane, Callbacks callbacks)
    : context_(context),
      assigner_(assigner),
      resource_(resource),
      lane_(lane),
      callbacks_(std::move(callbacks)) {
  PagerOptions options{.may_be_inconsistent = true};
  if (callbacks_.on_stalled) {
    options.on_stalled = [this](const absl::Status& error) { OnStalled(error); };
  }
  pager_ = Pager::Start(
      context.client, std::move(query),
      [this](absl::StatusOr<Page> page) { OnPage(std::move(page)); }, std::move(options));
}

void PacedList::Resume() {
  if (assigner_.HasRoom(resource_, lane_)) pager_->Next();
}

void PacedList::OnStalled(const absl::Status& error) {
  stalled_ = true;
  const std::function<void(absl::Status)> on_stalled = callbacks_.on_stalled;
  on_stalled(error);
}

void PacedList::OnPage(absl::StatusOr<Page> page) {
  if (page.ok()) {
    if (callbacks_.on_begun) std::exchange(callbacks_.on_begun, nullptr)(page->resource_version);
    if (std::exchange(stalled_, false)) callbacks_.on_stalled(absl::OkStatus());
    for (Object& object : page->objects) {
      if (callbacks_.on_listed) callbacks_.on_listed(object.meta);
      if (!context_.site().Concerns(resource_, object.meta)) continue;
      if (callbacks_.on_object) {
        callbacks_.on_object(std::move(object.meta));
      } else {
        assigner_.Offer(resource_, std::move(object.meta), lane_);
      }
    }
    if (!page->last) return Resume();
  }
  const std::function<void(absl::Status)> on_done = callbacks_.on_done;
  on_done(page.status());
}

}  // namespace sharder
