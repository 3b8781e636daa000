// Follows a small collection for as long as it lives: list, watch, back off, list again.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "sharder/base/backoff.h"
#include "sharder/kube/pager.h"
#include "sharder/kube/watch.h"

namespace sharder {

// Remembers names only. Backs off for at most 5 s, or as long as Retry-After asks.
class Reflector : public Operation {
 public:
  enum class State {
    kListing,     // Until the last page, or a failure.
    kWatching,    // Until a failure, or Relist.
    kBackingOff,  // After either has failed, until the next list.
  };
  // None of these may destroy the Reflector. Any may be empty.
  struct Callbacks {
    // For each object of each list, changed or not, and for each change.
    std::function<void(const Object&)> on_update;
    // Also for an object that a later list no longer has.
    std::function<void(const std::string& ns, const std::string& name)> on_remove;
    // After the updates and removals of each whole list, and after each failure.
    std::function<void()> on_status;
  };

  static std::unique_ptr<Reflector> Start(ApiClient& client, Query query, Callbacks callbacks) {
    return std::make_unique<Reflector>(client, std::move(query), std::move(callbacks));
  }
  Reflector(ApiClient& client, Query query, Callbacks callbacks);

  // Lists again now, unless a list is already on its way or we are backing off. It proves the view
  // current when a watch may have gone silent, and leaves status() as it is until the outcome.
  void Relist();

  State state() const { return state_; }
  // Whether a list has ever completed.
  bool synced() const { return listed_at_ > Instant::Past(); }
  // OK from a completed list until the next failure. Not OK before the first list.
  absl::Status status() const { return status_; }
  // When the last completed list was asked for: what it showed was true then, or later.
  Instant listed_at() const { return listed_at_; }
  Instant last_heard() const { return watch_ ? watch_->last_heard() : last_heard_; }

 private:
  using Name = std::pair<std::string, std::string>;

  void Enter(State next);
  void List();
  void OnPage(const absl::StatusOr<Page>& page);
  void WatchFrom(const std::string& resource_version);
  void BackOff(const absl::Status& error);
  void Update(const Object& object);
  void Remove(const Name& name);

  ApiClient& client_;
  const Query query_;
  const Callbacks callbacks_;

  // Each object, with the number of the list in or after which it was last seen.
  std::map<Name, uint64_t> known_;
  uint64_t list_number_ = 0;
  absl::Status status_ = absl::UnavailableError("waiting for the API server's first answer");
  Instant listed_at_ = Instant::Past();
  Instant last_heard_ = client_.env().Now();
  Backoff backoff_{absl::Milliseconds(200), absl::Seconds(5)};

  State state_ = State::kBackingOff;
  Instant entered_at_;
  // One for each state, and set in that state only.
  std::unique_ptr<Pager> pager_;
  std::unique_ptr<Watch> watch_;
  Handle retry_;
};

}  // namespace sharder
