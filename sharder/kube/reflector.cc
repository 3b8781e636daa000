#include "sharder/kube/reflector.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

#include "sharder/base/backoff.h"
#include "sharder/kube/pager.h"
#include "sharder/kube/watch.h"

namespace sharder {
namespace {

// Only a watch that lasts resets the backoff. A good list does not: the watch may fail every time.
constexpr absl::Duration kLastingWatch = absl::Seconds(10);

// Exactly one of pager_, watch_ and retry_ is set: we are listing, watching or backing off.
class ListThenWatch final : public Reflector {
 public:
  ListThenWatch(ApiClient& client, Query query, Callbacks callbacks)
      : client_(client),
        query_(std::move(query)),
        callbacks_(std::move(callbacks)),
        last_heard_(client.env().Now()) {
    List();
  }

  void Relist() override {
    if (!watch_) return;
    StopWatching();
    List();
  }

  bool synced() const override { return listed_at_ > Instant::Past(); }
  absl::Status status() const override { return status_; }
  Instant listed_at() const override { return listed_at_; }
  Instant last_heard() const override { return watch_ ? watch_->last_heard() : last_heard_; }

 private:
  using Name = std::pair<std::string, std::string>;

  void List() {
    retry_.reset();
    ++list_number_;
    pager_ = Pager::Start(client_, query_,
                          [this, asked_at = client_.env().Now()](absl::StatusOr<Page> page) {
                            if (!page.ok()) return BackOff(page.status());
                            OnPage(*page, asked_at);
                          });
  }

  void OnPage(const Page& page, Instant asked_at) {
    last_heard_ = client_.env().Now();
    for (const Object& object : page.objects) Update(object);
    if (!page.last) return pager_->Next();

    for (auto it = known_.begin(); it != known_.end();) {
      const auto entry = it++;
      if (entry->second != list_number_) Remove(Name(entry->first));
    }
    pager_.reset();
    StartWatching(page.resource_version);
    listed_at_ = asked_at;
    SetStatus(absl::OkStatus());
  }

  void StartWatching(const std::string& resource_version) {
    watching_since_ = client_.env().Now();
    auto on_change = [this](Change change, const Object& object) {
      if (change == Change::kUpdated) return Update(object);
      Remove({object.meta.ns, object.meta.name});
    };
    auto on_failure = [this](const absl::Status& error) {
      StopWatching();
      BackOff(error);
    };
    watch_ = Watch::Start(client_, query_, resource_version, {on_change, on_failure});
  }

  void StopWatching() {
    if (client_.env().Now() - watching_since_ >= kLastingWatch) backoff_.Reset();
    last_heard_ = watch_->last_heard();
    watch_.reset();
  }

  void BackOff(const absl::Status& error) {
    pager_.reset();
    Env& env = client_.env();
    retry_ = env.After(std::max(backoff_.Next(env), RetryAfterOf(error)), [this] { List(); });
    SetStatus(error);
  }

  void Update(const Object& object) {
    known_[{object.meta.ns, object.meta.name}] = list_number_;
    if (callbacks_.on_update) callbacks_.on_update(object);
  }

  void Remove(const Name& name) {
    known_.erase(name);
    if (callbacks_.on_remove) callbacks_.on_remove(name.first, name.second);
  }

  void SetStatus(absl::Status status) {
    status_ = std::move(status);
    if (callbacks_.on_status) callbacks_.on_status();
  }

  ApiClient& client_;
  const Query query_;
  const Callbacks callbacks_;

  // Each object, with the number of the list in or after which it was last seen.
  std::map<Name, uint64_t> known_;
  uint64_t list_number_ = 0;
  absl::Status status_ = absl::UnavailableError("waiting for the API server's first answer");
  Instant listed_at_ = Instant::Past();
  Instant last_heard_;
  Instant watching_since_;
  Backoff backoff_{absl::Milliseconds(200), absl::Seconds(5)};

  std::unique_ptr<Pager> pager_;
  std::unique_ptr<Watch> watch_;
  Handle retry_;
};

}  // namespace

std::unique_ptr<Reflector> Reflector::Start(ApiClient& client, Query query, Callbacks callbacks) {
  return std::make_unique<ListThenWatch>(client, std::move(query), std::move(callbacks));
}

}  // namespace sharder
