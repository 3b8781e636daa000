#include "sharder/kube/reflector.h"

#include <algorithm>
#include <utility>

#include "sharder/base/assert.h"
#include "sharder/base/backoff.h"

namespace sharder {

// Long enough for a watch in between to show that it works.
constexpr absl::Duration kMaxPauseBetweenLists = absl::Seconds(4);

Reflector::Reflector(ApiClient& client, Query query, Callbacks callbacks)
    : client_(client),
      query_(std::move(query)),
      callbacks_(std::move(callbacks)),
      watch_(client, {.on_change = [this](Change change,
                                          const Object& object) { OnChange(change, object); },
                      .on_list_needed = [this](const absl::Status& error) { OnListNeeded(error); },
                      .on_status = [this] { OnWatchStatus(); }}),
      next_list_(client.env(), [this] { List(); }) {
  List();
}

void Reflector::Relist() {
  if (state_ == State::kWatching) List();
}

void Reflector::RelistEvery(absl::Duration period) {
  period_ = period;
  if (state_ == State::kWatching) ScheduleList();
}

void Reflector::List() {
  state_ = State::kListing;
  watch_.Stop();
  next_list_.Cancel();
  asked_at_ = client_.env().Now();
  ++list_number_;
  pager_ = Pager::Start(client_, query_, [this](const auto& page) { OnPage(page); },
                        {.on_stalled = [this](const absl::Status& error) { Report(error); }});
}

void Reflector::OnPage(const absl::StatusOr<Page>& page) {
  SHARDER_ASSERT(state_ == State::kListing);
  if (!page.ok()) {
    BackOff(failed_lists_++, page.status());
    return Report(page.status());
  }
  for (const Object& object : page->objects) Update(object);
  if (!page->last) return pager_->Next();

  for (auto it = known_.begin(); it != known_.end();) {
    const auto entry = it++;
    if (entry->second != list_number_) Remove(Name(entry->first));
  }
  listed_at_ = asked_at_;
  list_ended_at_ = client_.env().Now();
  failed_lists_ = 0;
  state_ = State::kWatching;
  pager_.reset();
  watch_.Start(query_, page->resource_version);
  ScheduleList();
  Report(absl::OkStatus());
}

void Reflector::OnChange(Change change, const Object& object) {
  if (change == Change::kUpdated) return Update(object);
  const Name name(object.meta.ns, object.meta.name);
  if (change == Change::kRemoved || known_.contains(name)) Remove(name);
}

void Reflector::OnListNeeded(const absl::Status& error) {
  BackOff(watch_.lists_needed() - 1, error);
  if (!watch_.status().ok()) Report(status_);
}

void Reflector::OnWatchStatus() {
  SHARDER_ASSERT(state_ == State::kWatching);
  if (watch_.reach().ok()) ScheduleList();
  Report(watch_.reach());
}

void Reflector::ScheduleList() {
  if (!watch_.status().ok()) return next_list_.RingAfter(kMaxPauseBetweenLists);
  if (period_ == absl::InfiniteDuration()) return next_list_.Cancel();
  next_list_.RingAt(listed_at_ + RandomBetween(client_.env(), period_ * 0.75, period_ * 0.95));
}

void Reflector::BackOff(int failures, const absl::Status& error) {
  state_ = State::kBackingOff;
  pager_.reset();
  const Backoff backoff(absl::Milliseconds(200), kMaxPauseBetweenLists);
  next_list_.RingAfter(std::max(backoff.Delay(client_.env(), failures), RetryAfterOf(error)));
}

void Reflector::Report(const absl::Status& status) {
  status_ = status;
  tried_ = true;
  if (callbacks_.on_status) callbacks_.on_status();
}

void Reflector::Update(const Object& object) {
  known_[{object.meta.ns, object.meta.name}] = list_number_;
  if (callbacks_.on_update) callbacks_.on_update(object);
}

void Reflector::Remove(const Name& name) {
  known_.erase(name);
  if (callbacks_.on_remove) callbacks_.on_remove(name.first, name.second);
}

}  // namespace sharder
