#include "sharder/assign/family/member_search.h"

#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"

namespace sharder {

MemberSearch::MemberSearch(const SiteContext& context, std::set<std::string> namespaces,
                           Callbacks callbacks)
    : context_(context),
      callbacks_(std::move(callbacks)),
      namespaces_(std::move(namespaces)),
      resources_(context.site().resources.size()),
      start_(context.env.After(absl::ZeroDuration(), [this] { NextResource(); })) {}

void MemberSearch::NextResource() {
  const Site& site = context_.site();
  for (current_ = 0; current_ < resources_.size(); ++current_) {
    if (!IsDue(current_)) continue;
    resources_[current_].listed = ++lists_;
    const SiteResource& resource = site.resources[current_];
    // An object in a namespace controls nothing outside it.
    const bool anywhere = namespaces_.contains("");
    if (!anywhere && !resource.ns.empty() && !namespaces_.contains(resource.ns)) continue;
    if (resource.undiscovered) {
      return OnFailure(current_, absl::UnavailableError("discovery keeps failing"));
    }
    if (!resource.served || (!resource.api.namespaced && !anywhere)) continue;
    if (!resource.ns.empty() || NeedsOneWideList(namespaces_)) {
      namespaces_left_ = {resource.ns};
    } else {
      namespaces_left_.assign(namespaces_.begin(), namespaces_.end());
    }
    return NextList();
  }
  Conclude(absl::OkStatus());
}

bool MemberSearch::IsDue(size_t resource) const {
  const Resource& state = resources_[resource];
  return context_.site().MayBeMember(resource) &&
         (state.listed == 0 || absl::c_any_of(state.controllers, [&](size_t controller) {
            return resources_[controller].gained >= state.listed;
          }));
}

// Members that have arrived already lead on to others, so the list cannot leave out any shard.
void MemberSearch::NextList() {
  if (namespaces_left_.empty()) return NextResource();
  Query query{.resource = context_.site().api(current_), .ns = std::move(namespaces_left_.back())};
  namespaces_left_.pop_back();
  pager_ = Pager::Start(context_.client, std::move(query),
                        [this](const absl::StatusOr<Page>& page) { OnPage(page); });
}

void MemberSearch::OnPage(const absl::StatusOr<Page>& page) {
  if (!page.ok()) return OnFailure(current_, page.status());
  Resource& state = resources_[current_];
  for (const Object& object : page->objects) {
    const std::optional<ObjectId> controller = context_.site().ControllerOf(current_, object.meta);
    if (!controller) continue;
    state.controllers.insert(controller->resource);
    if (callbacks_.on_object(current_, object.meta, *controller)) state.gained = state.listed;
  }
  page->last ? NextList() : pager_->Next();
}

void MemberSearch::OnFailure(size_t resource, const absl::Status& error) {
  const Site& site = context_.site();
  if (absl::IsPermissionDenied(error) || absl::IsNotFound(error)) {
    context_.listener.OnRefused(resource);
  }
  // With no order to keep, what needs no drain can follow later.
  if (!site.IsMain(resource) && !site.ring().spec().children_lead_time) {
    context_.listener.OnMisplaced();
    return NextResource();
  }
  Conclude({error.code(), absl::StrCat("cannot list ", site.resources[resource].Describe(), ": ",
                                       error.message())});
}

void MemberSearch::Conclude(const absl::Status& status) {
  pager_.reset();
  const auto on_done = callbacks_.on_done;
  on_done(status);
}

}  // namespace sharder
