// Follows a small collection for as long as it lives: one list, and then a watch that resumes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "sharder/base/alarm.h"
#include "sharder/kube/pager.h"
#include "sharder/kube/watch.h"

namespace sharder {

// Remembers names only. Backs off for at most 5 s, or as long as Retry-After asks.
class Reflector : public Operation {
 public:
  enum class State {
    kListing,     // Until the last page, or an error that asking again would not cure.
    kWatching,    // Until the watch needs a list, or Relist.
    kBackingOff,  // After either has failed, until the next list.
  };
  // None of these may destroy the Reflector. Any may be empty.
  struct Callbacks {
    // For each object of each list, changed or not, and for each change.
    std::function<void(const Object&)> on_update;
    // Also for an object that a later list no longer has.
    std::function<void(const std::string& ns, const std::string& name)> on_remove;
    // After the updates and removals of each whole list, after each change of status() or
    // watch_status(), and after each further failure while status() is not OK.
    std::function<void()> on_status;
  };

  static std::unique_ptr<Reflector> Start(ApiClient& client, Query query, Callbacks callbacks) {
    return std::make_unique<Reflector>(client, std::move(query), std::move(callbacks));
  }
  Reflector(ApiClient& client, Query query, Callbacks callbacks);

  // Lists again now, unless a list is already on its way or due after a backoff. It proves the view
  // current when a watch may have gone silent, and leaves status() as it is until the outcome.
  void Relist();
  // Lets no more than `period` pass without a list, whatever the watch may have missed.
  void RelistEvery(absl::Duration period);
  // As that of a Watch.
  void set_stagger(absl::Duration stagger) { watch_.set_stagger(stagger); }

  State state() const { return state_; }
  // Whether a list has ever completed.
  bool synced() const { return listed_at_ > Instant::Past(); }
  // Whether status() tells of an attempt.
  bool tried() const { return tried_; }
  // Not OK before the first list, and from when the server is out of reach or a list fails or
  // stalls until the view is current again. A watch that is cut or refused leaves it as it is.
  absl::Status status() const { return status_; }
  // Not OK while watches keep failing, and lists that are at most 5 s apart stand in for them.
  absl::Status watch_status() const { return watch_.status(); }
  // When the last completed list was asked for: what it showed was true then, or later.
  Instant listed_at() const { return listed_at_; }
  // When its last page arrived.
  Instant list_ended_at() const { return list_ended_at_; }

 private:
  using Name = std::pair<std::string, std::string>;

  void List();
  void OnPage(const absl::StatusOr<Page>& page);
  void OnChange(Change change, const Object& object);
  void OnListNeeded(const absl::Status& error);
  void OnWatchStatus();
  void ScheduleList();
  void BackOff(int failures, const absl::Status& error);
  void Report(const absl::Status& status);
  void Update(const Object& object);
  void Remove(const Name& name);

  ApiClient& client_;
  const Query query_;
  const Callbacks callbacks_;
  absl::Duration period_ = absl::InfiniteDuration();

  // Each object, with the number of the list in or after which it was last seen.
  std::map<Name, uint64_t> known_;
  uint64_t list_number_ = 0;
  absl::Status status_ = absl::UnavailableError("waiting for the API server's first answer");
  Instant asked_at_;
  Instant listed_at_ = Instant::Past();
  Instant list_ended_at_ = Instant::Past();
  bool tried_ = false;
  int failed_lists_ = 0;  // In a row.

  State state_ = State::kListing;
  std::unique_ptr<Pager> pager_;  // In kListing only.
  Watch watch_;                   // Runs in kWatching only.
  Alarm next_list_;
};

}  // namespace sharder
