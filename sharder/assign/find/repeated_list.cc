#include "sharder/assign/find/repeated_list.h"

#include <algorithm>
#include <utility>

namespace sharder {

RepeatedList::RepeatedList(const SiteContext& context, Assigner& assigner, size_t resource,
                           Lane lane, const absl::Duration& stagger, Callbacks callbacks)
    : context_(context),
      assigner_(assigner),
      resource_(resource),
      lane_(lane),
      stagger_(stagger),
      callbacks_(std::move(callbacks)),
      resume_(context.env, [this] { Resume(); }) {}

void RepeatedList::Want(absl::Duration spacing) {
  due_ = std::min(due_, began_ + spacing);
  resume_.RingSoon();
}

void RepeatedList::Restart() {
  began_ = context_.env.Now();
  due_ = Instant::Future();
  const auto on_begun = [this](const std::string& version) {
    if (callbacks_.on_begun) callbacks_.on_begun(version);
    SetStatus(absl::OkStatus());
  };
  list_ = std::make_unique<PacedList>(
      context_, assigner_, resource_, callbacks_.query(), lane_,
      PacedList::Callbacks{
          .on_object = callbacks_.on_object,
          .on_listed = callbacks_.on_listed,
          .on_begun = on_begun,
          .on_done = [this](const absl::Status& status) { OnDone(status); },
          .on_stalled = [this](const absl::Status& status) { SetStatus(status); }});
}

void RepeatedList::Resume() {
  if (list_ != nullptr) return list_->Resume();
  const Instant next = std::max(due_, retry_at_);
  if (context_.env.Now() < next) return resume_.RingBy(next);
  if (!callbacks_.may_begin || callbacks_.may_begin()) Restart();
}

void RepeatedList::OnDone(const absl::Status& status) {
  list_.reset();
  resume_.RingSoon();
  if (status.ok()) {
    backoff_.Reset();
    if (callbacks_.on_complete) callbacks_.on_complete();
    return;
  }
  Env& env = context_.env;
  const absl::Duration delay = backoff_.Next(env);
  due_ = retry_at_ = env.Now() + RandomBetween(env, delay, delay + stagger_);
  if (absl::IsPermissionDenied(status) || absl::IsNotFound(status)) {
    context_.listener.OnRefused(resource_);
  }
  // A list that was paused for too long has only lost its place, unless that keeps happening.
  const bool lost_place = absl::IsOutOfRange(status) && delay < absl::Seconds(1);
  if (!lost_place) SetStatus(status);
}

void RepeatedList::SetStatus(const absl::Status& status) {
  if (!std::exchange(status_, status).ok() || !status.ok()) callbacks_.on_status(status);
}

}  // namespace sharder
