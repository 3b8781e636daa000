// A paged list that goes no faster than its lane is worked off. If it is paused for long, its later
// pages may be from a later moment.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "sharder/assign/write/assigner.h"
#include "sharder/kube/pager.h"

namespace sharder {

class PacedList {
 public:
  struct Callbacks {
    // For each object that concerns the ring. By default it is offered in the list's lane.
    std::function<void(ObjectMeta)> on_object;
    // Before that, for each object, whether it concerns the ring or not. Optional.
    std::function<void(const ObjectMeta&)> on_listed;
    // Before the first page's objects, with the list's version. Optional.
    std::function<void(const std::string&)> on_begun;
    // May destroy the list.
    std::function<void(absl::Status)> on_done;
    // As in PagerOptions, and with OK when a page has arrived after all. Optional.
    std::function<void(absl::Status)> on_stalled;
  };

  PacedList(const SiteContext& context, Assigner& assigner, size_t resource, Query query, Lane lane,
            Callbacks callbacks);
  PacedList(const PacedList&) = delete;
  PacedList& operator=(const PacedList&) = delete;

  // Goes on if it was paused and its lane has room again.
  void Resume();

 private:
  void OnStalled(const absl::Status& error);
  void OnPage(absl::StatusOr<Page> page);

  const SiteContext& context_;
  Assigner& assigner_;
  const size_t resource_;
  const Lane lane_;
  Callbacks callbacks_;
  bool stalled_ = false;
  std::unique_ptr<Pager> pager_;
};

}  // namespace sharder
