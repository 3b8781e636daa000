#include "sharder/assign/find/selection_watch.h"

namespace sharder {
namespace {

// Objects come in batches, and an Event should have the count of the whole batch.
constexpr absl::Duration kReportSelectionAfter = absl::Seconds(3);

}  // namespace

SelectionWatch::SelectionWatch(const SiteContext& context, size_t resource, absl::Duration stagger)
    : context_(context),
      resource_(resource),
      query_{.resource = context.site().api(resource), .ns = context.site().resources[resource].ns},
      pager_(Pager::Start(context.client, query_, [this](const auto& page) { OnPage(page); })),
      watch_(
          context.client,
          {.on_change = [this](Change change, const Object& object) { OnChange(change, object); },
           .on_list_needed = [](const absl::Status&) {},
           .on_status = [] {}}),
      report_(context.env, [this] { context_.listener.OnProblemsChanged(); }) {
  watch_.set_stagger(stagger);
}

void SelectionWatch::OnPage(const absl::StatusOr<Page>& page) {
  if (!page.ok()) return pager_.reset();
  for (const Object& object : page->objects) {
    selection_.Count(context_.site(), resource_, object.meta);
  }
  if (EndIfSelected()) return;
  if (!page->last) return pager_->Next();
  watch_.Start(query_, page->resource_version);
  report_.RingWithin(kReportSelectionAfter);
  pager_.reset();
}

void SelectionWatch::OnChange(Change change, const Object& object) {
  Selection one;
  one.Count(context_.site(), resource_, object.meta, change == Change::kRemoved ? -1 : 1);
  if (change != Change::kRemoved && !object.added && one.selected == 0) return;
  selection_.Add(one);
  if (!EndIfSelected()) report_.RingWithin(kReportSelectionAfter);
}

bool SelectionWatch::EndIfSelected() {
  if (selection_.selected == 0) return false;
  watch_.Stop();
  context_.listener.OnSelected();
  pager_.reset();
  return true;
}

}  // namespace sharder
