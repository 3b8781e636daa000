// A list that is made whenever it is wanted, one at a time, and again until it has succeeded.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "sharder/assign/find/paced_list.h"
#include "sharder/base/alarm.h"
#include "sharder/base/backoff.h"

namespace sharder {

class RepeatedList {
 public:
  // None may destroy the list. `query` and `on_status` are needed.
  struct Callbacks {
    std::function<Query()> query;  // As each list begins.
    // Whether one may begin. Asked again on Resume.
    std::function<bool()> may_begin;
    // These three as in PacedList.
    std::function<void(ObjectMeta)> on_object;
    std::function<void(const ObjectMeta&)> on_listed;
    std::function<void(const std::string&)> on_begun;
    std::function<void()> on_complete;
    std::function<void(const absl::Status&)> on_status;  // After each failure, and when they end.
  };

  // Lists that have failed begin again at a random time within `stagger`.
  RepeatedList(const SiteContext& context, Assigner& assigner, size_t resource, Lane lane,
               const absl::Duration& stagger, Callbacks callbacks);

  // A whole list will begin after now, and at least `spacing` after the last one began. One that is
  // under way is finished first, so that asking often cannot keep it from its last page.
  void Want(absl::Duration spacing = absl::ZeroDuration());
  // Begins at once, in place of one that is under way.
  void Restart();
  // The Assigner may have room again.
  void Resume();

  bool wanted() const { return due_ < Instant::Future(); }
  bool done() const { return list_ == nullptr && !wanted(); }
  // Not OK from when a list fails or stalls until a page arrives.
  const absl::Status& status() const { return status_; }

 private:
  void OnDone(const absl::Status& status);
  void SetStatus(const absl::Status& status);

  const SiteContext& context_;
  Assigner& assigner_;
  const size_t resource_;
  const Lane lane_;
  const absl::Duration& stagger_;
  const Callbacks callbacks_;

  std::unique_ptr<PacedList> list_;
  Instant began_ = Instant::Past();
  Instant due_ = Instant::Future();
  Instant retry_at_ = Instant::Past();
  absl::Status status_;
  Backoff backoff_{absl::Milliseconds(200), absl::Seconds(8)};
  Alarm resume_;
};

}  // namespace sharder
