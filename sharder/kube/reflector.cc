#include "sharder/kube/reflector.h"

#include <algorithm>

#include "sharder/base/assert.h"

namespace sharder {

// Only a watch that lasts resets the backoff. A good list does not: the watch may fail every time.
constexpr absl::Duration kLastingWatch = absl::Seconds(10);

Reflector::Reflector(ApiClient& client, Query query, Callbacks callbacks)
    : client_(client), query_(std::move(query)), callbacks_(std::move(callbacks)) {
  List();
}

void Reflector::Relist() {
  if (state_ == State::kWatching) List();
}

// Every transition passes through here, and ends what the state before it had under way.
void Reflector::Enter(State next) {
  SHARDER_ASSERT(next != state_ && (next != State::kWatching || state_ == State::kListing));
  const Instant now = client_.env().Now();
  if (state_ == State::kWatching && now - entered_at_ >= kLastingWatch) backoff_.Reset();
  last_heard_ = last_heard();
  pager_.reset();
  watch_.reset();
  retry_.reset();
  state_ = next;
  entered_at_ = now;
}

void Reflector::List() {
  Enter(State::kListing);
  ++list_number_;
  pager_ = Pager::Start(client_, query_, [this](const auto& page) { OnPage(page); });
}

void Reflector::OnPage(const absl::StatusOr<Page>& page) {
  SHARDER_ASSERT(state_ == State::kListing);
  if (!page.ok()) return BackOff(page.status());
  last_heard_ = client_.env().Now();
  for (const Object& object : page->objects) Update(object);
  if (!page->last) return pager_->Next();

  for (auto it = known_.begin(); it != known_.end();) {
    const auto entry = it++;
    if (entry->second != list_number_) Remove(Name(entry->first));
  }
  listed_at_ = entered_at_;
  WatchFrom(page->resource_version);
}

void Reflector::WatchFrom(const std::string& resource_version) {
  Enter(State::kWatching);
  auto on_change = [this](Change change, const Object& object) {
    if (change == Change::kUpdated) return Update(object);
    Remove({object.meta.ns, object.meta.name});
  };
  watch_ = Watch::Start(client_, query_, resource_version,
                        {on_change, [this](const absl::Status& error) { BackOff(error); }});
  status_ = absl::OkStatus();
  if (callbacks_.on_status) callbacks_.on_status();
}

void Reflector::BackOff(const absl::Status& error) {
  Enter(State::kBackingOff);
  Env& env = client_.env();
  retry_ = env.After(std::max(backoff_.Next(env), RetryAfterOf(error)), [this] { List(); });
  status_ = error;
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
